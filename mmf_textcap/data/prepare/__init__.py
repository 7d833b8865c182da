"""`textcap prepare`: from a user's captions and photos to a data set."""
