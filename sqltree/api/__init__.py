"""What the estimators and the command line both call: connect, fit, predict, evaluate."""
