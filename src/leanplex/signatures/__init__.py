"""Find and locate disease signatures from one label per sample (MM-MIL)."""

from leanplex.signatures.applying import apply
from leanplex.signatures.findings import Findings
from leanplex.signatures.learning import Signatures, learn
from leanplex.signatures.model import SignatureModel, load_model, save_model

__all__ = ["Findings", "SignatureModel", "Signatures", "apply", "learn", "load_model", "save_model"]
