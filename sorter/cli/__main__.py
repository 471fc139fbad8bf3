from sorter.cli import app

app(prog_name="sorter")
