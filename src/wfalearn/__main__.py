from wfalearn.cli.main import main

main()
