"""For `python -m pipelines.cli`."""

from pipelines.cli.main import main

raise SystemExit(main())
