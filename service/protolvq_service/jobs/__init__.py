"""Training in the background: the queue, the worker and its training process."""
