"""What is done to spectra and lab values before a learner sees them."""
