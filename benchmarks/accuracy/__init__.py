"""Error, coverage and calibration beside the peers. Every score is a mean over a case's splits."""
