"""The names and defaults of the training options. It imports nothing, so the command line can show them at once."""

SINGLE_METHODS = ("ease", "cosine", "als", "item2vec", "apriori", "content", "repeat", "popularity")
METHOD_NAMES = ("auto", "blend", "linear", "ranker", "blend+ranker", *SINGLE_METHODS)
SPLITS = ("time", "invoice", "customer", "kfold")
TRIALS = 6
MIN_CONFIDENCE = 0.15
