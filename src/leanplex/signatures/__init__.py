"""Find and locate disease signatures from one label per sample (MM-MIL)."""

from leanplex.signatures.findings import Findings
from leanplex.signatures.model import SignatureModel, load_model, save_model
from leanplex.signatures.steps import Signatures, apply, learn

__all__ = ["Findings", "SignatureModel", "Signatures", "apply", "learn", "load_model", "save_model"]
