"""The sizes past which sqltree refuses at once, rather than run for hours."""

MAX_FEATURES = 2_000
MAX_CLASSES = 500
MAX_LEVELS = 50_000
MAX_NODES = 500_000
MAX_BINS = 65_535
MAX_FOLDS = 100
MAX_MODEL_FILE_BYTES = 512 * 2**20
