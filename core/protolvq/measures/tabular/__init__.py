"""What abundances and records share: a table of features, under a standard measure or a learned one."""
