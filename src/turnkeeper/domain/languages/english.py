"""English. Patterns apply to lower-case text with straight apostrophes."""

FUNCTION_WORDS = """
a about again all also am an and any are aren as at be because been being between both but by can cannot could couldn d
did didn do does doesn doing don down during each for from further had hadn has hasn have haven having he hello her here
hers herself hey hi him himself his how i if im in into is isn it its itself just ll m me might mine more most must my
myself no nor not now of oh ok okay on once only or other our ours ourselves out personally please quite re s same shall
she should shouldn so some such t than thank thanks that the their theirs them themselves then there these they this
those through to too until up us ve very was wasn we were weren what when where which while who whom whose why will with
would wouldn yeah yes you your yours yourself yourselves
""".split()

# Words that can be added to a statement, or left out, without changing what it asserts.
FILLERS = """
user actually absolutely already always anyway anymore btw currently definitely especially finally fyi got honestly
longer never nowadays really recently remember note still totally truly way well
""".split()

# Words that say when or how often. They may stand beside a statement without governing it.
TIME_WORDS = """
today yesterday tonight last every daily weekly usually often mostly morning evening night day week weekend month year
since spring summer autumn winter monday tuesday wednesday thursday friday saturday sunday twice
""".split()

# A full stop after one of these does not end a sentence.
ABBREVIATIONS = "Mr Mrs Ms Dr Prof St Mt Jr Sr vs e.g i.e".split()

# Forms that a paraphrase may exchange. Each line stands for its first word.
ALIKE = [
    line.split()
    for line in """
    like love enjoy adore fan
    hate dislike detest
    name call
    live reside
    allergic allergy allergies
    favourite favorite
    colour color
    child children kid
    mother mom mum
    father dad
    buy purchase
    start begin
    finish complete
    2 two
    3 three
    4 four
    5 five
    6 six
    7 seven
    8 eight
    9 nine
    10 ten
    11 eleven
    12 twelve
    """.strip().splitlines()
]

# Each verb, and then its irregular past forms.
IRREGULAR = [
    line.split()
    for line in """
    begin began begun, break broke broken, build built, buy bought, choose chose chosen, drink drank, drive drove driven,
    eat ate eaten, fly flew flown, give gave given, go went gone, grow grew grown, keep kept, leave left, lose lost,
    make made, meet met, pay paid, ride rode, run ran, see saw seen, sell sold, send sent, sing sang, speak spoke spoken,
    swim swam, take took taken, teach taught, wear wore, win won, write wrote written
    """.split(",")
]

# What a phrase also says. The evidence is read both ways, the claim only as it is written.
IMPLICATIONS = {
    r"\b(?:moved|relocated)(?: back)?(?: from \w+(?: \w+)?)? to\b|\b(?:based|settled) in\b": "live in",
    r"\bwork(?:s|ing)? as\b|\bjob is\b": "am",
    r"\b(?:employed (?:at|by)|work(?:s|ing)? for)\b": "work at",
    r"\bown(?:s)?(?= (?:an?|\d+|two|three)\b)": "have",
    r"\bcall me\b": "my name is",
    r"\b(?:a )?(?:big |huge )?fan of\b": "like",
}

# The words that stand for the speaker, as a subject and otherwise.
SELF_SUBJECT = "i im we user".split()
SELF_OTHER = "my me mine our us".split()
# Words that give the next noun its part. Those on one line may be exchanged.
RELATIONS = [line.split() for line in "in at on, to into, from, for, with, by, about, than, until".split(",")]
COORDINATORS = "and or nor ,".split()
HAVING = "have has had ve my our got with".split()
BEING = "am is are was were be been being m s re im as".split()
ARTICLES = "a an the".split()
# Modifiers that undo their noun, or set it against the one before.
CONTRARY = (
    "former ex fake toy imaginary future aspiring late over versus vs unlike besides near outside against".split()
)

NEGATION = r"\b(?:not|no|never|none|neither|without|cannot|hardly|dont|didnt|doesnt|cant|except|instead of|rather than|apart from|other than|anything but|everything but)\b|n't\b"
_SUBJECTS = r"(?:i|my|we|our|he|she|they|it|you|that|there|please|what|how|can|could|do|any)\b"
CLAUSE_BREAK = rf"[;:]\s|\s[-–—]\s|,\s(?=not\b|{_SUBJECTS})|,?\s(?=(?:(?<!thing )but|so|because|although|though|whereas|while)\s|and {_SUBJECTS})"
ASKING = r"^\W*(?:am|are|is|was|were|do|does|did|should|could|would|can|will|what|why|how|who|where)\s+(?:i|my|we|our|if|you|do|is)\b"

# A claim must be as hedged as its evidence. These reach across the whole message...
MESSAGE_HEDGES = {
    "play": r"\b(?:kidding|joking|jk|a lie|i lied|not true|role-?play(?:ing)?|pretend|imagine|hypothetical(?:ly)?|in character|yeah,? right)\b",
}
# ...these across their sentence...
SENTENCE_HEDGES = {
    "condition": r"\b(?:if|unless|suppose|supposing|assume|assuming|whether|let's say|for example|once i|when i)\b",
    "hearsay": r"(?<!\bi )\b(?:says?|said|told|claims?|thinks|believes?|assumes?)\b|\b(?:heard|rumou?r(?:ed)?|apparently|supposedly|according to|dreamt|dreamed|in my dreams?)\b",
}
# ...and these only across their own clause.
CLAUSE_HEDGES = {
    "doubt": r"\b(?:might|may(?= [a-z])|maybe|perhaps|probably|possibly|could|would|should|almost|nearly|think(?:ing)?|guess|right\?)|'d\b",
    "intent": r"\b(?:will|won't|going to|gonna|about to|plan(?:s|ned|ning)? (?:to|on)|want(?:s|ed)?|wish(?:es)?|hop(?:e|es|ing)|tr(?:y|ies|ied|ying) to|consider(?:s|ing)?|intends?|needs? to|ha(?:ve|s) to|someday|one day|tomorrow|soon|next (?:week|month|year))\b|'ll\b",
    "past": r"\b(?:used to|formerly|previously|was|were|had|until|back then|as a (?:child|kid))\b",
}
# At the start of the next sentence or clause, these take a statement back.
SECOND_THOUGHTS = r"^\W*(?:no\b|wait\b|sorry\b|oops\b|actually\b|i mean|or rather|scratch that|correction|never ?mind|not really|not any ?more)"

OTHER_PEOPLE = (
    r"\b(?:he|she|they|his|her|their|mother|father|mom|mum|dad|parent|sister|brother|wife|husband|partner|son|daughter"
    r"|uncle|aunt|cousin|grand(?:ma|pa|mother|father)|friend|boss|colleague|coworker|neighbou?r|roommate|girlfriend|boyfriend)s?\b"
)

# Facts that apply to a turn whatever it is about.
STANDING = (
    r"\b(?:allerg\w+|intoleran\w+|co?eliac|vegan|vegetarian|halal|kosher|diabet\w+|pronouns?|always|never|call me)\b"
    r"|\b(?:my|user's) name\b|\b(?:answer|repl|respon|speak|writ)\w* (?:\w+ ){0,2}in\b|\bcan(?:'t|not) eat\b"
)

# Text that follows one of these and a colon is material to work on, not something the user asserts.
TASKS = (
    r"\b(?:translat|summari[sz]|rewrit|proofread|edit|review|correct this|check|fix|rephras|paraphras|improv|analy[sz]"
    r"|repl|wrote|writes|said|says|reads|following|below|here's|here is|example|(?<!remember )(?<!note )this)\w*"
)

# How a clause opens when it is about a relative or a friend, and what shows that it is about the user again.
ANOTHER_SUBJECT = rf"(?:\w+,? ){{0,2}}?(?:my|your|our) (?:\w+ )?{OTHER_PEOPLE}(?! and (?:i|you)\b)"
OWN_SUBJECT = r"\b(?:i|my|we|you|your)\b"
