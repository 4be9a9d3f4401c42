"""Every limit on what is read. docs/reference/formats.md lists them for users."""

MIB = 1 << 20

MOST_GROWTH = 400  # real text reaches about 20; deflate's ceiling is 1,032
ANY_FILE_MAY_GROW_TO = 256 * MIB
LARGEST_ZIP_DIRECTORY = 64 * MIB
MOST_TAR_MEMBERS = 2_000_000
LARGEST_IN_MEMORY = 256 * MIB

LONGEST_ROW = 64 * MIB
MOST_VALUES = 4_000_000  # in one row: each costs far more memory than the comma that makes it
MOST_COLUMNS = 1_000_000
MOST_ELEMENTS = 1_000_000
DEEPEST = 200

MOST_CELLS = 20_000_000  # of a table that has to be held whole
MOST_SHEET_TEXT = 512 * MIB
LARGEST_ROW_GROUP = 8192 * MIB


def in_mib(size: int) -> str:
    return f"{size // MIB} MiB"


def is_bomb(unpacked: int, packed: int) -> bool:
    return unpacked > max(ANY_FILE_MAY_GROW_TO, MOST_GROWTH * packed)
