"""Local files that hold patients' data: who may read them, and temporary ones that no kill leaves behind."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from protolvq_service.settings import Settings


def make_private(paths: Iterable[Path]) -> None:
    """Take every right from all but the owner. New files get none, so this is for those of earlier releases."""
    for path in paths:
        with suppress(OSError):
            if (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


class Scratch:
    """Each folder is locked while it is in use. A killed process leaves unlocked ones, for `sweep`."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._root = settings, settings.data_dir.resolve() / "uploads"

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
            with _locked(self._root, fcntl.LOCK_SH):
                folder = Path(tempfile.mkdtemp(dir=self._root))
                held.enter_context(_locked(folder, fcntl.LOCK_EX))
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
