"""The estimators and the numerical code that they share. Nothing here formats text for users."""
