"""The panel: a few real cases, each with relevances over a short list of markers.

It is trained by distillation: a small model learns to answer as a large one does.

1. `linearity.py` chooses the markers' scale.
2. `teacher.py` trains the large model, on every candidate marker, with `forests.py`.
3. `lesson.py` has it label real and synthetic rows. A card learns from those too.
4. `transfer.py` keeps its best markers, on the scales that a panel stores.
5. `search.py` picks the cases, and drops markers to make panels of several sizes.
6. `relevances.py` fits each of those panels to the teacher's probabilities.

`learn/selection.py` then chooses the size on inner folds. The teacher is thrown away.

case
    A prototype: a training object, of any class.
marker
    What is read from a column: its number, whether it is one category, or whether it is
    missing. Parameters and reports call markers "features".
position
    An object's value of a marker, on a scale from 0 to 1.
relevance
    A case's weight for a marker. A stored panel calls these `weights`.
"""
