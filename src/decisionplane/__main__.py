from decisionplane.cli.app import main

main()
