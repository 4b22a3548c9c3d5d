"""The stated limits on input. docs/api.md lists them for users."""

from siren_model.ranking import options

ID_LENGTH = options.ID_LENGTH  # characters in a user id, an item id or a category
TITLE_LENGTH = 1_000
CATEGORIES = 100  # on one item
BODY_BYTES = 4 * 2**20
URL_BYTES = 60_000
HEAD_BYTES = 2**17  # the URL and the headers
NESTING = 8
BATCH = 10_000  # ratings, items or candidates in one body
USERS_PER_CALL = 500
ITEMS_PER_CALL = 100_000  # users times k
K = options.MOST_K
PAGE = 10_000
CLOCK_LEAD_SECONDS = 300  # a timestamp further ahead is refused, a nearer one is clamped
RATING_MAGNITUDE = 1e9
