"""What the models were worth: feedback, experiment reports and a forecast's real error."""
