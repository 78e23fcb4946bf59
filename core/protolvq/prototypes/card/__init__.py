"""The card: whole points for a few markers, which a person adds up.

It learns from the same teacher as a panel, by least squares on the teacher's log odds.

1. `bins.py` cuts each candidate column at round numbers.
2. `selection.py` chooses the columns, by adding the best ramp again and again.
3. `bands.py` joins each column's bins into a few bands, and gives them whole points.
4. `model.py` makes the model of them.

bin
    A stretch between two neighbouring cuts, or one category, or a column's gaps.
band
    Some bins that give the same points.
effect
    A bin's part of the log odds, before it is rounded to points.
"""
