"""What a computation needs besides data: a seed, threads, progress and compiling."""
