"""Find the labelled pictures of a data set, however the tool that made it laid them out."""

from sorter_train.data.layouts.archive import unpacked
from sorter_train.data.layouts.entry import Entry, Labelled, Part
from sorter_train.data.layouts.naming import is_named_good
from sorter_train.data.layouts.reading import labelled_in

__all__ = ["Entry", "Labelled", "Part", "is_named_good", "labelled_in", "unpacked"]
