"""Models whose prototypes are training objects.

`lvq` trains median ROC-LVQ and median GLVQ. It runs the swap search in `search`, which
draws on `start`, `objectives`, `thinning` and `kernels`.

`soft` trains soft median LVQ, and `joint` the joint vote. Both take a sample of the
dissimilarities from `sampling`, and choose among its columns with `subset` and
`stepwise`. `teacher` and `shrinkage` set up the regression of `soft`, and
`kernel_ridge` is that of `joint`.

"The ROC paper" is Nebel and Villmann (2015). docs/method.md lists where the code
corrects its equations.
"""
