from rfibench.cli.main import main

main(prog_name="rfibench")
