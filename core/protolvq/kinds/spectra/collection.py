"""The spectra in a zip, a tar or a folder."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath

from protolvq.dataset.arrays import Floats
from protolvq.dataset.reading import Notes, counted
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.archives import member_names, members
from protolvq.io.source import Source, errors_about
from protolvq.kinds.spectra import driams
from protolvq.kinds.spectra.bruker import FID, SETTINGS_FILES, read_flex
from protolvq.kinds.spectra.paths import as_the_sender_calls_them
from protolvq.kinds.spectra.points import read_points
from protolvq.kinds.spectra.remarks import Remarks
from protolvq.kinds.spectra.scans import read_xml
from protolvq.kinds.spectra.tables import is_text_table, read_member_table
from protolvq.kinds.spectra.zeros import with_zeros

_XML_ENDINGS = (".mzml", ".mzxml")
_TEXT_ENDINGS = (
    ".txt",
    ".csv",
    ".tsv",
    ".tab",
    ".dat",
    ".asc",
    ".xy",
    ".ascii",
    ".pkl",
    ".peaks",
)
_MOST_NAMES_LISTED = 20


class Members:
    """Reads the members of a collection, and accounts for each that is no spectrum.

    Attributes
    ----------
    spectra : dict
        By path, with None for an empty one.
    has_spots : bool
        Whether some file holds several spectra, whose ids are places on a plate.
    notes : Notes
        What was left out.
    """

    def __init__(self, path: Path, source: Source, remarks: Remarks) -> None:
        self.spectra: dict[str, Floats | None] = {}
        self.has_spots = False
        self.notes = Notes()
        self._path = path
        self._source = source
        self._remarks = remarks
        self._skipped: list[str] = []
        # For each named spot, the path by which its whole file is sorted.
        self._plate_of: dict[str, str] = {}
        self._flex_folders: dict[PurePosixPath, dict[str, bytes]] = defaultdict(dict)
        # Of DRIAMS: the spectra that were read, and the files in other forms.
        self._in_chosen_form: set[str] = set()
        self._in_other_forms: dict[str, driams.Place] = {}

    def read(self) -> None:
        """Read every member, and refuse a collection without any spectrum."""
        for name, content in members(self._path, self._source.limits):
            if content is None:
                self._skipped.append(name)
            else:
                self._read_member(name, content)
        self._read_flex_folders()
        self._note_skipped()
        self._note_other_forms()
        if not self.spectra:
            only = f", only {listing(self._skipped)}" if self._skipped else ""
            raise InvalidInputError(
                f"it holds no spectrum{only}. "
                "Pack mzML, mzXML, Bruker flex folders, or text of two columns."
            )

    def paths_in_order(self) -> list[str]:
        """Sort the paths. A plate's named spots stay in the order of their file."""
        return sorted(self.spectra, key=lambda path: self._plate_of.get(path, path))

    def _read_member(self, name: str, content: bytes) -> None:
        member = PurePosixPath(name)
        ending = member.suffix.lower()
        stem = name.removesuffix(member.suffix)
        if member.name in (FID, *SETTINGS_FILES):
            self._flex_folders[member.parent][member.name] = content
        elif ending in _XML_ENDINGS:
            self._read_xml(name, stem, content)
        elif driams.holds_labels(name):
            self.notes.left_out.append(f"{quoted(name)} (labels, and no spectrum)")
        elif ending not in _TEXT_ENDINGS or _is_in_flex_folder(member):
            self._skipped.append(name)
        elif self._takes_form_of(name):
            self._read_text(name, stem, content)

    def _read_xml(self, name: str, stem: str, content: bytes) -> None:
        scans = read_xml(content, name, self._remarks)
        scans = as_the_sender_calls_them(scans, stem, self._source)
        spectra = scans.by_id(stem, folder=f"{stem}/")
        self.has_spots |= len(spectra) > 1
        if scans.names is not None:
            self._plate_of |= dict.fromkeys(spectra, f"{stem}#")
        self._add_measured(spectra)

    def _read_text(self, name: str, stem: str, content: bytes) -> None:
        if not content.strip():
            raise InvalidInputError(
                f"{quoted(name)} is empty. Send it again, or leave it out."
            )
        with errors_about(quoted(name)):
            if is_text_table(content):
                self._read_table(name, content)
                return
        scans = read_points(content, name, self._source, self._remarks)
        if scans is None:
            self._skipped.append(name)
        else:
            self._add_measured(scans.by_id(stem))

    def _read_table(self, name: str, content: bytes) -> None:
        table = read_member_table(content, self._source)
        for row_name, spectrum in zip(table.names, table.values, strict=True):
            self._add(row_name, spectrum)
        where = quoted(name)
        self.notes.warnings += [f"In {where}: {text}" for text in table.warnings]
        self.notes.left_out += [
            f"{text}, in {where}" for text in table.reading.left_out
        ]

    def _add_measured(self, spectra: Mapping[str, Floats | None]) -> None:
        """Add spectra that have an axis of their own, which may lack its zeros."""
        is_old = self._source.is_for_old_model
        for name, spectrum in spectra.items():
            if spectrum is not None:
                spectrum = with_zeros(spectrum, self._remarks, is_old)
            self._add(name, spectrum)

    def _add(self, name: str, spectrum: Floats | None) -> None:
        if name in self.spectra:
            raise InvalidInputError(
                f"the spectrum {quoted(name)} is there twice. Keep one of each."
            )
        self.spectra[name] = spectrum
        self._source.limits.check_shape(len(self.spectra), 1)

    def _read_flex_folders(self) -> None:
        """Read the Bruker folders. Only now is it known which files each one has."""
        for folder, name in _flex_ids(self._flex_folders, self._path.name).items():
            files = self._flex_folders[folder]
            if FID not in files or len(files) == 1:
                raise InvalidInputError(
                    f"the Bruker folder {quoted(folder)} has only its "
                    f"{' and '.join(files)} file. It needs fid, and acqu or acqus."
                )
            is_old = self._source.is_for_old_model
            spectrum = read_flex(files, name, self._remarks, is_for_old_model=is_old)
            self._add(name, spectrum)
            files.clear()

    def _note_skipped(self) -> None:
        """Name what was not read. What Bruker writes beside a fid is only counted."""
        unknown = [name for name in self._skipped if not self._is_beside_fid(name)]
        n_beside = len(self._skipped) - len(unknown)
        if n_beside:
            further = counted(n_beside, "further file")
            self.notes.left_out.append(f"{further} in Bruker folders")
        self._leave_out(unknown, "not read as a spectrum")

    def _is_beside_fid(self, name: str) -> bool:
        member = PurePosixPath(name)
        is_in_folder = any(folder in self._flex_folders for folder in member.parents)
        # A fid at the top of an archive does not account for all else in it.
        is_expected = _is_in_flex_folder(member) or member.name == "sptype"
        return is_in_folder and is_expected

    def _leave_out(self, names: Collection[str], why: str) -> None:
        if names:
            shown = listing(sorted(names), _MOST_NAMES_LISTED)
            note = f"{counted(len(names), 'file')} {why}: {shown}"
            self.notes.left_out.append(note)
            self.notes.warnings.append(f"Left out {note}.")

    @cached_property
    def _chosen_form(self) -> str:
        names = member_names(self._path, self._source.limits)
        return driams.least_processed_form(names)

    def _takes_form_of(self, name: str) -> bool:
        """Tell whether to read a text. Of a DRIAMS site, one form alone is read."""
        place = driams.place_of(name)
        if place is None or self._source.is_for_old_model:
            return True
        if place.form == self._chosen_form:
            self._in_chosen_form.add(place.spectrum)
            return True
        self._in_other_forms[name] = place
        return False

    def _note_other_forms(self) -> None:
        if not self._in_other_forms:
            return
        folder = f"{self._chosen_form}/"
        only_there = [
            name
            for name, place in self._in_other_forms.items()
            if place.spectrum not in self._in_chosen_form
        ]
        n_copies = len(self._in_other_forms) - len(only_there)
        if n_copies:
            copies = counted(n_copies, "file")
            self.notes.left_out.append(f"{copies} with the spectra of {folder} again")
        self._leave_out(only_there, f"in another form than those of {folder}")


def _is_in_flex_folder(member: PurePosixPath) -> bool:
    """Tell the further files that Bruker's software writes beside a spectrum."""
    return "pdata" in member.parts or member.parent.name.endswith(("SLin", "SRef"))


def _flex_ids(
    folders: Collection[PurePosixPath], collection_name: str
) -> dict[PurePosixPath, str]:
    """Name Bruker folders by their paths, less the last part, such as 1SLin.

    That part stays where it is needed: in the older layout it is 0_A1_1SLin.
    """
    ids = {folder: "/".join(folder.parts[:-1]) or collection_name for folder in folders}
    if len(set(ids.values())) == len(ids):
        return ids
    return {folder: str(folder) for folder in folders}
