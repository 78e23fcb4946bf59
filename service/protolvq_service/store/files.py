"""Local files that hold patients' data.

Only their owner may read them, and no kill leaves a temporary one behind for good.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from protolvq_service.settings import Settings


def make_private(paths: Iterable[Path]) -> None:
    """Take every permission from all but the owner.

    New files give others none, so this is for the files of earlier releases.
    """
    for path in paths:
        with suppress(OSError):
            mode = path.stat().st_mode
            if mode & 0o077:
                path.chmod(mode & 0o700)


@contextmanager
def _locked(folder: Path, operation: int) -> Iterator[None]:
    """Hold a `flock` on a folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


class Scratch:
    """Temporary folders, for uploads and batches.

    Each is locked while it is in use. A killed process leaves unlocked ones, which
    `sweep` deletes.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._root = settings.data_dir.resolve() / "uploads"

    def sweep(self) -> None:
        """Delete the folders that nobody uses."""
        with suppress(OSError), _locked(self._root, fcntl.LOCK_EX | fcntl.LOCK_NB):
            for folder in self._root.iterdir():
                with suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(folder)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """Give a new folder, and delete it afterwards."""
        # Made each time, since a cleaner of temporary files may have removed them.
        self._settings.make_data_dir()
        self._root.mkdir(0o700, exist_ok=True)
        with ExitStack() as held:
            # This keeps `sweep` out until the new folder has its own lock.
            with _locked(self._root, fcntl.LOCK_SH):
                folder = Path(tempfile.mkdtemp(dir=self._root))
                held.enter_context(_locked(folder, fcntl.LOCK_EX))
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
