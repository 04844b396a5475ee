import os
import sys
from operator import add

from pyspark import SparkConf, SparkContext
from session_functions import count_sessions, time_of


def word_count(lines):
    return lines.flatMap(lambda line: line.lower().split()).map(lambda word: (word, 1)).reduceByKey(add)


def sessions(lines):
    return lines.map(time_of).groupByKey().mapValues(count_sessions)


source, output, work = sys.argv[1:]
os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
settings = SparkConf().set("spark.ui.enabled", "false").set("spark.ui.showConsoleProgress", "false")
with SparkContext("local[*]", work, conf=settings) as spark:
    results = {"word_count": word_count, "sessions": sessions}[work](spark.textFile(source))
    results.map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(output)
