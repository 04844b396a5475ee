from stratoflow.cli import main

main(prog_name="stratoflow")
