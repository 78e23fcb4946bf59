"""The SNPC family, whose prototypes are free vectors and may have fuzzy labels.

`snpc` trains by the stochastic descent in `kernels`, and `likelihood` by logistic
regression. `codebook` makes a model of either's result.

"The fuzzy paper" is Villmann, Schleif and Hammer, "Fuzzy labeled soft nearest neighbor
classification with relevance learning". docs/method.md lists where the code corrects
its equations.
"""
