from busdata.cli import app

app(prog_name="busdata")
