from protolvq.dataset.reading import Notes
from protolvq.io.table import expected_names, read_table

from .kind import CHANNELS, as_rows


def read_file(source):
    grid, rest = read_table(
        source.files["colours"], source.limits, notes := Notes(), expected_names(source)
    )
    grid, place = (
        grid.completed(rest, lambda count: source.limits.check_shape(count, 1)),
        grid.header.index("hex"),
    )
    values = as_rows(grid.column(place))
    return grid.dataset(
        "colours", values, CHANNELS, grid.roles(source, [place]), layout="colours"
    ).with_notes(*notes)
