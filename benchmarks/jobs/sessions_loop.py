import sys
from collections import defaultdict

from session_functions import FUNCTIONS


def main(clicks, output, values):
    parse, summarise = FUNCTIONS[values]
    groups = defaultdict(list)
    with open(clicks, encoding="utf-8") as lines:
        for line in lines:
            user, value = parse(line.rstrip("\n"))
            groups[user].append(value)
    with open(output, "w", encoding="utf-8") as file:
        file.writelines(f"{user}\t{summarise(group)}\n" for user, group in groups.items())


main(*sys.argv[1:])
