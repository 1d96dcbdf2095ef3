"""A report's fields as bytes. Tables and figures hold local functions, which only cloudpickle can store."""

import functools
import io
from typing import Any

import cloudpickle

_CACHED_FUNCTION = type(functools.cache(len))


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A cached function pickles by its name, which a local one does not have."""
        if isinstance(value, _CACHED_FUNCTION) and "<locals>" in value.__qualname__:
            return functools.cache, (value.__wrapped__,)
        return super().reducer_override(value)


def pickled(value: Any) -> bytes:
    """Bytes that ``pickle.loads`` reads."""
    content = io.BytesIO()
    _Pickler(content).dump(value)
    return content.getvalue()
