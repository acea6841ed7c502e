"""Where stages run: local workers, Ray or Prefect."""
