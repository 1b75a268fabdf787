from fastfsl.cli import app

app(prog_name="fastfsl")
