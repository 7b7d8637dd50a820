"""``python -m suites.mutants``, which the nox session ``mutants`` runs."""

from suites.mutants.command import main

main()
