"""English. Patterns apply to lower-case text with straight apostrophes."""

FUNCTION_WORDS = """
a about again all also am an and any are aren as at be because been being between both but by can cannot could couldn
d did didn do does doesn doing don down during each for from further had hadn has hasn have haven having he hello her
here hers herself hey hi him himself his how i if in into is isn it its itself just ll m me might more most must my
myself no nor not now of oh ok okay on once only or other our ours ourselves out personally please quite re s same
shall she should shouldn so some such t than thank thanks that the their theirs them themselves then there these they
this those through to too until up us ve very was wasn we were weren what when where which while who whom whose why
will with would wouldn yeah yes you your yours yourself yourselves
""".split()

# Words that can be added to a statement, or left out, without changing what it asserts.
FILLERS = """
user actually absolutely always anyway anymore btw currently definitely especially fyi honestly longer never
nowadays really recently remember note still totally truly way well
""".split()

# Forms that a paraphrase may exchange. Each line stands for its first word.
ALIKE = [
    line.split()
    for line in """
    like love enjoy adore
    name call
    live reside
    allergic allergy allergies
    favourite favorite
    colour color
    send sent
    buy bought
    teach taught
    write wrote written
    speak spoke
    eat ate
    go went gone
    make made
    take took taken
    child children kid
    mother mom mum
    father dad
    """.strip().splitlines()
]

NEGATION = r"\b(?:not|no|never|none|neither|nor|without|cannot|hardly|dont|didnt|doesnt|cant)\b|n't\b"
CLAUSE_BREAK = (
    r"[,;:]\s|\s[-–—]\s|\s(?=(?:but|so|because|although|though|whereas|while)\s|and (?:i|my|we|he|she|they)\b)"
)
FIRST_PERSON = r"\b(?:i|im|my|me|mine|we|our)\b"
THE_USER = r"\buser\b"
ASKING = r"^\W*(?:am|are|is|was|were|do|does|did|should|could|would|can|will|what|why|how|who|where)\s+(?:i|my|we|our|if|you)\b"

# A claim must be as hedged as its evidence. These reach across the whole sentence...
SENTENCE_HEDGES = {
    "condition": r"\b(?:if|unless|suppose|supposing|imagine|pretend|assume|assuming|hypothetically|whether|let's say)\b",
    "hearsay": r"\b(?:says?|said|heard|told|claims?|thinks|rumou?red|apparently|supposedly|according to|dreamt|dreamed)\b",
    "jest": r"\b(?:kidding|joking|a lie|not true|not really|role-?play(?:ing)?|for example)\b",
}
# ...and these only across their own clause.
CLAUSE_HEDGES = {
    "doubt": r"\b(?:might|may|maybe|perhaps|probably|possibly|could|would|should|almost|nearly|think|guess)\b|'d\b",
    "intent": r"\b(?:will|won't|going to|gonna|about to|plan(?:s|ned|ning)?|want(?:s|ed)?|wish(?:es)?|hop(?:e|es|ing)"
    r"|consider(?:s|ing)?|intends?|needs? to|ha(?:ve|s) to|someday|tomorrow|soon|next (?:week|month|year))\b|'ll\b",
    "past": r"\b(?:used to|formerly|previously|was|were|had|lived|worked|ago|until|back then|as a (?:child|kid))\b",
}
OTHER_PEOPLE = (
    r"\b(?:he|she|they|his|her|their|you|your|mother|father|mom|mum|dad|parent|sister|brother|wife|husband|partner"
    r"|son|daughter|uncle|aunt|cousin|friend|boss|colleague|coworker|neighbou?r|roommate|girlfriend|boyfriend)s?\b"
)

# Facts that apply to a turn whatever it is about.
STANDING = (
    r"\b(?:allerg\w+|intoleran\w+|co?eliac|vegan|vegetarian|halal|kosher|diabet\w+|pronouns?|always|never|call me)\b"
    r"|\b(?:my|user's) name\b|\b(?:answer|repl|respon|speak|writ)\w* (?:\w+ ){0,2}in\b|\bcan(?:'t|not) eat\b"
)

# Text that follows one of these and a colon is material to work on, not something the user asserts.
TASKS = (
    r"\b(?:translat|summari[sz]|rewrit|proofread|edit|review|correct this|check|fix|rephras|paraphras|improv|analy[sz]"
    r"|repl|wrote|writes|said|says|reads|following|below|here's|here is|this)\w*"
)
