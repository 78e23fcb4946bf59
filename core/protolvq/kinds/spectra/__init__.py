"""Mass spectra, from the instrument's files to a panel of peaks."""
