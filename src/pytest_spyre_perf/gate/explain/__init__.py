"""Why a measurement is slow: ranked causes, and what they suggest."""
