"""What the log can record: one class for each event. Importing them lets stored rows find theirs."""

from datamgr.store.events.base import *  # noqa: F403
from datamgr.store.events.holding import *  # noqa: F403
from datamgr.store.events.running import *  # noqa: F403
from datamgr.store.events.upkeep import *  # noqa: F403
from datamgr.store.events.using import *  # noqa: F403
