"""What random scripts are made of: the text of fields, constants, and forms of expressions."""

import re

UNTYPED = "bytearray"
# Sums of these doubles are exact, in any order. The first three of each type are ordinary.
TEXTS = {
    "int": ["0", "1", "2", "3", "-7", "2147483647", "-2147483648", "", "3.7", " 2", "x", "0x1F", "+5",
            "2147483648", "-", "-0", "007", "1e2", "1_0", "٣"],
    "long": ["1", "2", "5", "9223372036854775807", "-9223372036854775808", "", "9007199254740993",
             "9" * 20, "7L"],
    "double": ["0.5", "1", "2.25", "-1.5", "1e3", "", "NaN", "Infinity", "2.5d", "-Infinity", ".5",
               "nan", "inf", "5.", "+1", "-", "1e", "0x1p1", "1 "],
    "float": ["0.5", "2", "-1.25", "", "NaN", "1e2", "3f", "1e39"],
    "boolean": ["true", "false", "true", "", "TRUE", "1"],
    "chararray": ["a", "b", "a b", "", "Straße", "İ", "日本", "😀", "\uffee", "it's", "1", "\udcff",
                  " to be, or*(not) ", 'say "a"', "a\\b", "A", "\0", "2.5", "x" * 300,
                  "ΑΣ Σ\u00a0a\x0cb", " "],
    "datetime": ["2024-02-29T12:00:00.000Z", "2023-12-31", "2024-01-01T00:00:01Z", "",
                 "1969-07-20T20:17:40.5Z", "x"],
    "bigdecimal": ["1.5", "-2.25", "7", "", "1e-40", "1" * 40 + ".5", "0.000000000000000000001"],
    "biginteger": ["1", "-5", "12", "", "1" * 30, "-" + "7" * 45],
    UNTYPED: ["1", "2", "10", "3.5", "", "a", "é", "007", "\udcff", "1.0", " 1", "a b", "\uffee", "😀"],
}  # fmt: skip
# Nested fields, by their declaration: their texts, and ways to take a value out of one.
NESTED = {
    "(p:int, q:chararray)": (
        ["(1,a)", "(2,)", "(,é)", "", "(3)", "(x,y,z)", "()"],
        [("{}.p", "int"), ("{}.q", "chararray"), ("(chararray)SIZE({})", "chararray")],
    ),
    "{(p:int)}": (
        ["{(1),(2)}", "{(3)}", "{}", "", "{(),(2),(2)}", "{(x)}", "{(1"],
        [("FLATTEN({})", "int"), ("SUM({}.p)", "long"), ("COUNT({})", "long"), ("MAX({}.p)", "int")],
    ),
    "map[int]": (
        ["[a#1]", "[a#2,b#3]", "[]", "", "[b#]", "[é#x]"],
        [("{}#'a'", "int"), ("SIZE({})", "long"), ("FLATTEN(KEYSET({}))", "chararray")],
    ),
    "map[]": (["[a#1]", "[a#é,b#3]", "[]", "", "[a#2.5]"], [("{}#'a'", UNTYPED), ("(int){}#'b'", "int")]),
}
CONSTANTS = {
    "int": ["0", "2", "(-1)"],
    "long": ["1L", "5L"],
    "double": ["0.5", "2.0"],
    "float": ["0.5F"],
    "boolean": ["true", "false"],
    "chararray": ["'a'", "'é'", "''", "' '"],
    "datetime": ["ToDate('2024-01-01T00:00:00Z')"],
    "bigdecimal": ["1.5BD"],
    "biginteger": ["12BI"],
    UNTYPED: [],
}
# <type> stands for an expression of that type, and <again> for the one before. A double that may be inexact
# is made text at once, since its sum would depend on the order of the rows.
FORMS = {
    "int": """<int> + <int>; <int> * <int>; <int> / <int>; <int> % 4; <int> - <int>; -ABS(<int>)
        ABS(<int>); (int)<bytearray>; (int)<double>; (int)<long>; (int)<chararray>; (int)<float>
        (int)<boolean>; <bytearray> + 1; INDEXOF(<chararray>, <chararray>, 0)
        LAST_INDEX_OF(<chararray>, 'a'); ROUND(<float>); GetYear(<datetime>); GetWeek(<datetime>)
        (int)<bigdecimal>; TOMAP('k', <int>)#'k'; my.halved(<int>); <int> == 0 ? 0 : 12 % <again>
        CASE <int> WHEN 0 THEN <int> WHEN 1 THEN 7 END; CASE WHEN <boolean> THEN <int> ELSE <int> END""",
    "long": """<long> - <int>; <long> * <long>; <long> + <long>; <long> / <int>; <long> % 3
        SIZE(<chararray>); SIZE(<bytearray>); (long)<bytearray>; (long)<chararray>; (long)<double>
        (long)<int>; ROUND(<double>); (long)<biginteger>; COUNT(TOKENIZE(<chararray>))
        SIZE(STRSPLIT(<chararray>, ' ')); ToUnixTime(<datetime>); DaysBetween(<datetime>, <datetime>)
        SUM(TOBAG(<int>, <int>)); ABS(<long>); <bytearray> * 2L""",
    "double": """<double> + 0.25; (double)<bytearray>; FLOOR(ABS(<double>)); (double)(<int> % 5)
        CEIL(<double>) + 0.0; <double> - <float>; (double)<float>; <bytearray> + 0.5
        MAX(TOBAG(<double>, <double>))""",
    "float": "<float> + 1; (float)<bytearray>; (float)(<long> % 7); ABS(<float>)",
    "boolean": """(boolean)<chararray>; (boolean)<bytearray>; STARTSWITH(<chararray>, <chararray>)
        (boolean)<int>; ENDSWITH(<chararray>, 'b'); EqualsIgnoreCase(<chararray>, <chararray>)
        IsEmpty(TOBAG(<int>)); (<chararray> MATCHES '.*[a-z] ?.' ? true : false)
        (<bytearray> > <int> ? true : false); (<bytearray> == <chararray> ? true : false)
        (<long> <= <double> ? true : false)""",
    "chararray": """UPPER(<chararray>); LOWER(<chararray>); UCFIRST(<chararray>); TRIM(<chararray>)
        RTRIM(<chararray>); CONCAT(<chararray>, <chararray>); SUBSTRING(<chararray>, 0, 2)
        SUBSTRING(<chararray>, <int>, <int>); (chararray)<bytearray>; (chararray)<long>
        (chararray)<double>; (chararray)<float>; (chararray)<boolean>; (chararray)<bigdecimal>
        REPLACE(<chararray>, 'a|ß', '-'); REGEX_EXTRACT(<chararray>, '(.)(.)', 2)
        REGEX_EXTRACT(<chararray>, '(\\\\w+)', 1); (chararray)SQRT(<double>); (chararray)(<long> / 3.0)
        (chararray)(<double> / <double>); (chararray)(<float> * <int>); (chararray)LOG(<int>)
        LOWER(<bytearray>); (chararray)ROUND_TO(<double> / 7, 2); ToString(<datetime>)
        ToString(<datetime>, 'yyyy/MM/dd HH'); SPRINTF('%s-%03d', <chararray>, <int>)
        BagToString(TOKENIZE(<chararray>), '+'); my.shouted(<chararray>); (chararray)(double)<chararray>
        BagToString(STRSPLITTOBAG(<chararray>, ',| ', 2))""",
    "datetime": "AddDuration(<datetime>, 'P1M'); SubtractDuration(<datetime>, 'PT36H'); ToDate((long)<int>)",
    "bigdecimal": "<bigdecimal> + <bigdecimal>; - <bigdecimal>; (bigdecimal)<int>",
    "biginteger": "<biginteger> * <biginteger>; <biginteger> - 1; (biginteger)<long>; <biginteger> % 5BI",
    UNTYPED: "CONCAT(<bytearray>, <bytearray>)",
}
FORMS = {type_: re.split(r"; |\n +", forms) for type_, forms in FORMS.items()}
FUNCTIONS = """\
@outputSchema("half:int")
def halved(number):
    return None if number is None else number / 2

@outputSchema("loud:chararray")
def shouted(text):
    return text.upper() + "!" if text else None

@outputSchema("total:long")
def weighed(bag):
    return sum(1 + len(row) for row in bag)
"""
