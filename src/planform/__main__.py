from planform.cli import main

main()
