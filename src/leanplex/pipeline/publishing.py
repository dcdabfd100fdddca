"""The rules of output folders, for one that only Nextflow can see and write."""

from pathlib import PurePath

from leanplex.errors import InputError
from leanplex.io.output.earlier import Earlier
from leanplex.pipeline.staging import Job


def require_room(folder: Job, project: Job, new: Job | None = None) -> Earlier:
    """Refuse what the command line would. `new` is the run's record, once there is one."""
    earlier = Earlier(folder["out"], folder["text"], folder["times"], folder["checksums"])
    inputs = [*project["real"], *project["real"].values(), *project["given"]]
    overwrite = project["overwrite"]
    try:
        files = earlier.record["files"] + (new["files"] if new else [])
        writes = sorted({name.partition("/")[0] for name in files}) or ["."]
        # Until the step has run, only the first word of its command is known.
        last = earlier.record.get("command", "")
        command = last if last.startswith(folder["step"]) else folder["step"]
        earlier.require_room(
            new["command"] if new else command, writes, map(PurePath, inputs), overwrite
        )
        if new and not overwrite:
            earlier.require_no_loss(new)
    except InputError as error:
        raise InputError(str(error).replace("another -o", "another --outdir")) from None
    return earlier


def make_room(job: Job) -> Job:
    """The files that must go before the new ones are published."""
    return {"remove": require_room(job["earlier"], job, job["record"]).replaced(["."])}
