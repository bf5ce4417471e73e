from graftrec.cli import main

main()
