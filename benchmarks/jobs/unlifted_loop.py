import sys
from collections import Counter, defaultdict

from session_functions import count_sessions
from unlifted_functions import click_of, collatz_steps, words_of


def word_count(lines):
    counts = Counter()
    for line in lines:
        counts.update(words_of(line))
    return (f"{word}\t{count}\n" for word, count in counts.items())


def sessions(lines):
    groups = defaultdict(list)
    for line in lines:
        user, time = click_of(line)
        groups[user].append(time)
    return (f"{user}\t{count_sessions(times)}\n" for user, times in groups.items())


def collatz(lines):
    return (f"{collatz_steps(line)}\n" for line in lines)


source, output, work = sys.argv[1:]
with open(source, encoding="utf-8") as text, open(output, "w", encoding="utf-8") as file:
    file.writelines({"word_count": word_count, "sessions": sessions, "collatz": collatz}[work](text))
