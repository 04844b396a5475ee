"""On the in-process runner, which uses one core. Left to choose, Beam would download another."""

import sys

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from session_functions import count_sessions, time_of


def word_count(lines):
    words = lines | beam.FlatMap(lambda line: line.lower().split()).with_output_types(str)
    return words | beam.combiners.Count.PerElement()


def sessions(lines):
    groups = lines | beam.Map(time_of).with_output_types(tuple[str, int]) | beam.GroupByKey()
    return groups | beam.MapTuple(lambda user, times: (user, count_sessions(times)))


source, output, work = sys.argv[1:]
with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as p:
    results = {"word_count": word_count, "sessions": sessions}[work](p | beam.io.ReadFromText(source))
    lines = results | "format" >> beam.MapTuple(lambda key, count: f"{key}\t{count}")
    lines | beam.io.WriteToText(f"{output}/part")
