"""Word lists and patterns for English. Patterns apply to lower-case text with straight apostrophes."""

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
longer never nowadays really recently remember note still totally truly way well yet ever regularly basically
haha lol tbh ugh phew hmm um wow omg pretty super kinda ever yep nope yay sadly unfortunately luckily thankfully officially successfully
""".split()

# Words that say when or how often. A claim may leave them out of its evidence without changing the meaning.
TIME_WORDS = """
today yesterday tonight last every daily weekly usually often mostly morning evening night day week weekend month year
since spring summer autumn winter monday tuesday wednesday thursday friday saturday sunday twice ago next back
fall afternoon
""".split()

# A full stop after one of these does not end a sentence.
ABBREVIATIONS = "Mr Mrs Ms Dr Prof St Mt Jr Sr vs e.g i.e".split()

# Synonyms that a paraphrase may exchange. Every word on a line is mapped to the line's first word.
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
    father dad daddy
    grandmother grandma gran granny nana
    grandfather grandpa grandad
    husband hubby
    apartment flat
    movie film
    phone mobile
    vacation holiday
    university uni
    colleague coworker
    buy purchase
    prefer preferred
    often frequently
    television tv
    bike bicycle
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
    eat ate eaten, fly flew flown, give gave given, go went gone, grow grew grown, keep kept, leave left, lose lost, spend spent, find found, hold held, tell told, catch caught, fall fell,
    make made, meet met, pay paid, ride rode, run ran, see saw seen, sell sold, send sent, sing sang, speak spoke spoken,
    swim swam, take took taken, teach taught, wear wore, win won, write wrote written
    """.split(",")
]

# Rewrites a phrase as what it implies. Evidence is checked with and without these; a claim only as it is written.
IMPLICATIONS = {
    r"\b(?:moved|relocated)(?: back)?(?: from \w+(?: \w+)?)? to\b|\b(?:based|settled) in\b": "live in",
    r"\bwork(?:s|ing)? as\b|\bjob is\b": "am",
    r"\b(?:employed (?:at|by)|work(?:s|ing)? for)\b": "work at",
    r"\bown(?:s)?(?= (?:an?|\d+|two|three)\b)": "have",
    r"\bon (?:my|his|her|their) own\b|\bby (?:my|him|her)self\b": "alone",
    r"\b(?:don't|dont|do not|can't|cannot) (?:like|stand)\b": "dislike",
    r"\bwhen i was (?:little|young|small|a (?:kid|child))\b|\bgrowing up\b": "as a child",
    r"^as (?=an? [^,]+, i\b)([^,]+), ": r"i am \1; ",
    r"^(?:since|because|as|given that|now that|seeing as) (?=(?:i|my|we)\b)": "",
    r"\bserved as\b": "was",
    r"\bdon't have any\b|\bhaven't got any\b": "have no",
    r"^no (?=\w+ here\b)": "i have no ",
    r"\bcall me\b": "my name is",
    r"\bturned (?=\d)": "am ",
    r"(?:,? even (?:when|if|though)|,? believe it or not)\b.*": "",
    r"\bthere(?:'s| is| are) (no|an?) (.+?) in (my|our) (\w+)": r"\3 \4 has \1 \2",
    r"\b(?:someone|somebody|a person) like me who\b": "; i",
    r"\bmy (niece|nephew|son|daughter|brother|sister|wife|husband|dog|cat),? (?=\w+\W*$)": r"; i have a \1 named ",
    r"^(?=before )([\w ]{1,30}?),? (i\b.*)": r"\2 previously",
    r"\b(?:a )?(?:big |huge )?fan of\b": "like",
}

# The words that stand for the speaker, as a subject and otherwise.
SELF_SUBJECT = "i im we user".split()
SELF_OTHER = "my me mine our us".split()
# Prepositions that give the next noun its role. Those in one group, such as "in at on", may be exchanged.
RELATIONS = [line.split() for line in "in at on, to into, from, for, with, by, about, than, until".split(",")]
COORDINATORS = "and or nor ,".split()
HAVING = "have has had ve my our got with".split()
BEING = "am is are was were be been being m s re im as".split()
ARTICLES = "a an the".split()
# Words that negate the next noun ("former", "fake"), or contrast it with the one before ("versus").
CONTRARY = (
    "former ex fake toy imaginary future aspiring late over versus vs unlike besides near outside against".split()
)

NEGATION = r"\b(?:not|no|never|none|neither|without|cannot|hardly|dont|didnt|doesnt|cant|except|instead of|rather than|apart from|other than|anything but|everything but)\b|n't\b"
_SUBJECTS = r"(?:i|my|we|our|he|she|they|it|you|that|there|please|what|how|can|could|do|any|which|where|why|who|is|are|should|would|will|believe|best|wish me)\b"
CLAUSE_BREAK = rf"[;:]\s|\s[-–—]\s|,\s(?=not\b|{_SUBJECTS})|,?\s(?=(?:(?<!thing )but|so|because|although|though|whereas|while|anyway)\s|and (?:{_SUBJECTS}|the \w+ (?:is|are)\b))"
ASKING = r"^\W*(?:am|are|is|was|were|do|does|did|should|could|would|can|will|what|why|how|who|where)\s+(?:i|my|we|our|if|you|do|is)\b"

# A claim must be as hedged as its evidence. These reach across the whole message...
MESSAGE_HEDGES = {
    "play": r"\b(?:kidding|joking|jk|a lie|i lied|not true|role-?play(?:ing)?|pretend|imagine|hypothetical(?:ly)?|in character|yeah,? right)\b"
}
# ...these across their sentence...
SENTENCE_HEDGES = {
    "condition": r"\b(?:if(?! (?:it|that) (?:helps|matters))|unless|suppose|supposing|assume|assuming|whether|let's say|for example|in case|provided|as long as)\b|^(?:should|were|had) (?:i|the|my)\b",
    "hearsay": r"(?<!\bi )\b(?:says?|said|told|tells|claims?|thinks|believes|assumes?|reckons|insists|swears)\b|\b(?:heard|rumou?r(?:ed)?|apparently|supposedly|according to|dreamt|dreamed|in my dreams?)\b",
}
# ...and these only across their own clause.
CLAUSE_HEDGES = {
    "doubt": r"\b(?:might|may(?= [a-z])|maybe|perhaps|probably|possibly|could|would(?! l[io][kv]e)|(?<!that )(?<!it )should|almost|nearly|think(?! about)|guess|right\?|tr(?:y|ies|ied|ying) to|(?:once|when) i(?! was))\b|'d\b(?! l[io][kv]e)",
    "consider": r"\b(?:consider(?:s|ing)|thinking (?:about|of)|looking into|toying with|tempted to|debating)\b",
    "wish": r"\b(?:want(?:s|ed)?|wanna|wish(?:es)?|hop(?:e|es|ing)|dream(?:s|ing)? of|someday|one day|needs? to|ha(?:ve|s) to)\b|(?:would|'d) l[io][kv]e\b",
    "plan": r"\b(?:will|won't|going to|gonna|about to|plan(?:s|ned|ning)? (?:is )?(?:to|on)|intends?|aims? to|(?:the|my) goal is to|(?:is|am|are) scheduled to|soon)\b|'ll\b",
    "past": r"\b(?:used to|formerly|previously|was|were|had|until|back then|in the past|as a (?:child|kid))\b",
}
# These show a plan too, but unlike the hedges above they are content, which a paraphrase must keep.
FUTURE = r"\b(?:tomorrow|next (?:week|month|year|spring|summer|autumn|fall|winter|\w+day))\b"
# Said before a statement only to introduce it.
PREAMBLE = r"^\W*(?:(?:(?:please|kindly) )?(?:be (?:advised|aware)|note|bear in mind|keep in mind) that|(?:oops|honestly|sorry|well|turns out|good news|for (?:context|the record|your records|reference)|just so you know|heads up|to be clear|fun fact)\b[,:!]?) +"
FRONTED = (
    r"^(?:back )?(?P<setting>(?:in|at|on|during|for|every|last|this|most) [\w' -]{1,30}?),? (?P<rest>(?:i|we|my)\b.*)"
)
# A speaker often leaves out "I" before these, and "my" before a relative.
NO_SUBJECT = r"^\W*(?:(?:ugh|oh|well|so|yeah|ok|just|finally|still|already|also|actually|currently)\W+)*(?=never\b|not\b|ha(?:ve|d) (?!you)|been\b|got\b|gonna\b|haven't|can't|don't|didn't|quit\b|used to|love\b|hate\b|allergic|\w+ed\b|\w+ing (?!\w+ (?:is|are)\b)|{irregular}\b)"
# After a sentence that points at a document, the rest of the message may be that document.
DOCUMENT = r"\b(?:this|following|these|that) (?:\w+ )?(?:e-?mail|text|message|letter|review|post|comment|paragraph|sentence|line|bio|story|poem|script)s?\b"
NO_OWNER = r"^\W*(?:the |(?=(?:mum|mom|dad|grand\w+|wife|husband|hubby|son|daughter|brother|sister|partner)\b))"
# A claim that the user has something. "My dog" (OWNED) is evidence for "the user has a dog", even inside a question.
OWNING = r"(?:the )?user (?:has|owns) (?:an? )?(?P<thing>.+)"
OWNED = r"\b(?:my|our) (?!future|next|dream|ideal|old|former|ex\b|late\b)(?P<thing>(?:[\w-]+ ?){1,5})"
# At the start of the next sentence or clause, these take a statement back.
SECOND_THOUGHTS = r"^\W*(?:no\b|wait\b|sorry\b|oops\b|actually\b|i mean|or rather|scratch that|correction|never ?mind|not really|not any ?more)"

OTHER_PEOPLE = (
    r"\b(?:he|she|they|his|her|their|mother|father|mom|mum|dad|parent|sister|brother|wife|husband|partner|son|daughter"
    r"|uncle|aunt|cousin|niece|nephew|grand(?:ma|pa|mother|father|son|daughter|parent)|friend|boss|landlord|colleague|coworker|neighbou?r|roommate|girlfriend|boyfriend)s?\b"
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

# --- Statements. These patterns ignore case, except within (?-i:...). ---

# Words around a statement that are removed before it is matched.
OPENERS = r"^(?:(?:and|but|so|oh|ah|well|also|anyway|actually|sorry|oops|wait|no(?! more| longer)|hang on|hold on|apologies|for your records|ugh|hmm|typo|scratch that|my bad|my mistake|hi|hey|hello|ok|okay|yes|yeah|btw|fyi|please|by the way|you know|to be honest|for the record|honestly|just so you know|heads up|(?:quick |small )?(?:update|correction)|i mean)\b[\s,.:!—–-]+)+"
ADVERBS = r"^(?:note|remember) that |\b(?:actually|really|absolutely|totally|definitely|just|recently|currently|still|also|(?<!from )now|finally|truly|always|usually|mostly|generally|severely|very|quite|these days|nowadays|lately)\s+|,?\s+(?:now|these days|nowadays|lately|instead|too|though|by the way|btw)(?=\W*$)"
AS_THE_USER = {
    r"\bthe user's\b|^user's\b": "my",
    r"\b(?:the |^)user is\b|\bi'?m\b": "I am",
    r"\b(?:the |^)user has\b|\bi've\b": "I have",
    r"\b(?:the |^)user\b": "I",
    r"^(?=(?:lives|works|likes|loves|prefers|drives|speaks|hates|dislikes) )": "I ",
    r"\b(?:doesn't|does not|don't|dont)\b": "do not",
}

COLOURS = "red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y|silver|teal|navy|beige|cream|gold|violet|maroon|turquoise"
# Kinds of value. A correction can replace a value only with another of the same kind.
VALUES = {
    "email": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "weekday": r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)days?\b",
    "date": r"\b(?:january|february|march|april|(?-i:May)|june|july|august|september|october|november|december)\b",
    "number": r"[$€£#]?\b[a-z]{0,3}-?\d(?:[\d:.,/-]*\d)?(?:[a-z]{1,2}\b| ?[ap]m\b)?|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|noon|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth)\b",
    "colour": rf"\b(?:{COLOURS})\b",
    "name": r"(?<=[\w,] )(?-i:(?!I\b)(?:[A-Z]|i[A-Z])[\w+#-]*(?:\.? [A-Z][\w-]+)*)",
}
_PROPER = r"(?:the )?(?-i:[A-Z])[\w'.&+#-]*(?:,? (?:(?:of|de|&) )?(?-i:[A-Z])[\w'.&+#-]*){0,3}"
_NAME = rf"(?P<value>{_PROPER})"
# A number, a name or an address, with up to three more words.
_VALUE = r"(?:(?:on|at|in|the|an?|number) ){0,2}(?P<value>(?:[#$€£]?\d|(?-i:[A-Z])|[\w.+-]+@)\S*(?: (?!for\b)\S+){0,3})"
# Things that people "move to" which are not places.
_NO_PLACES = r"postgres\w*|mysql|sqlite|mongo\w*|linux|ubuntu|windows|mac\w*|android|ios|iphone|aws|azure|gcp|google|docker|kubernetes|python|rust|go|\w*script|react|vue|git\w*|slack|teams|notion|jira|\w*vim|emacs|firefox|chrome|gmail|plan|step|stage|phase|level|room|version|pro|premium|basic|\w+day|\w*\d\w*"
_THING = r"(?P<value>(?!(?:.*\blike th(?:at|is)|.*\bones?$|it|that|this|these|those|them|you|your|how|what|when|where|the (?:idea|sound|way|thought|concept)|to (?:know|hear|see|think|learn))\b).{1,60})"
_TRADES = r"nurse|doctor|teacher|student|engineer|developer|programmer|designer|lawyer|accountant|manager|chef|writer|researcher|analyst|consultant|pilot|architect|artist|musician|professor|freelancer|\w+(?:ologist|macist|entist|alist|rapist|trician)"

_OWNED = (
    r"(?P<subject>(?!friend|colleague|coworker|neighbo|question|answer|guess|point|problem)[\w'-]+(?: [\w-]+){0,2})"
)
# A person has many of these numbers, so a new one does not replace the last.
_NUMBERED = r"order|ticket|tracking|invoice|booking|reservation|confirmation|case|claim|reference|serial|flight|transaction|receipt"

# (topic, whether it has one value at a time, type, pattern for a whole clause). A topic may hold the pattern's groups.
FRAMES = [
    ("name", True, "fact", rf"my name is {_NAME}"),
    (
        "home",
        True,
        "fact",
        rf"(?:(?:I|we) (?:lives? in|(?:am|are) based in)|I (?:have )?(?:moved|relocated)(?: back)? to) (?!(?:{_NO_PLACES})\b){_NAME}(?: (?:yesterday|today|recently|(?:last|this) (?:week|weekend|month)))?",
    ),
    ("employer", True, "fact", rf"I works? (?:at|for) {_NAME}"),
    ("job", True, "fact", r"I works? as (?P<value>an? \w+(?: (?!and\b)\w+){0,2})"),
    ("trade {value}", False, "fact", rf"I am an? (?P<value>(?:\w+ )?(?:{_TRADES}))(?: at {_PROPER})?"),
    ("age", True, "fact", r"I am (?P<value>\d{1,3}) years? old"),
    ("car", True, "fact", rf"I drives? an? (?P<value>{_PROPER})"),
    ("diet", True, "fact", r"I am (?:a )?(?P<value>vegan|vegetarian|pescatarian)"),
    ("allergy {value}", False, "fact", rf"I am allergic to {_THING}"),
    ("allergy {value}", False, "fact", r"I have an? (?:severe |mild )?(?P<value>\w+) (?:allergy|intolerance)"),
    (
        "speak {value}",
        False,
        "fact",
        r"I (?:speaks?|stud(?:y|ies)|teach(?:es)?) (?P<value>(?!a lot|too|up\b|about)\w+(?: \w+){0,4})",
    ),
    (
        "have {value}",
        False,
        "fact",
        r"I have (?:an?|\d+|two|three|four) (?P<value>(?:cat|dog|kid|child|children|son|daughter|brother|sister)s?(?: (?:called|named) \w+)?)",
    ),
    (
        "like {value}",
        False,
        "preference",
        rf"I (?:do not )?(?:likes?|loves?|enjoys?|prefers?|hates?|dislikes?) {_THING}",
    ),
    ("my {subject}", True, "fact", r"my (?P<subject>favou?rite \w+) is (?P<value>(?!not\b)\w+(?: \w+){0,2})"),
    (
        "my {subject} {value}",
        False,
        "fact",
        rf"my (?P<subject>(?:{_NUMBERED}) (?:number|id|code|reference)) is {_VALUE}",
    ),
    ("my {subject} name", True, "fact", rf"my (?:new )?{_OWNED}(?: is (?:called|named)|'s name is) {_NAME}"),
    (
        "my {subject} {use} {kind}",
        True,
        "fact",
        rf"(?:my|our) (?:new )?{_OWNED} (?:is|are) {_VALUE}(?: for (?P<use>.+))?",
    ),
    (
        "habit {value}",
        False,
        "fact",
        r"I (?P<value>(?!am\b|have\b|think|feel|wonder|find|learn|see|hope|tr[yi])\w+ .*\b(?:every|each) (?:day|morning|evening|night|week|weekend|month|year|\w+day)(?: \w+)?)",
    ),
    (
        "reply language",
        True,
        "instruction",
        r"(?:from now on,? |always )(?:please )?(?:answer|reply|respond|write|speak)(?: to me)?(?: only)? in (?P<value>(?-i:[A-Z])\w+)",
    ),
    (
        "instruction {value}",
        False,
        "instruction",
        r"(?:from now on,? (?:please )?(?:always |never |do not )?|always |never )(?P<value>(?:answer|reply|respond|use|write|include|show|explain|suggest|recommend|mention|format|cite|(?:call|give) me)\b.+)",
    ),
]
# The condition on a preference that holds only in some situation, such as "at work".
SITUATION = r"\b(?:when(?:ever)?|while|during)\b[^,.]*|\b(?:in the (?:morning|afternoon|evening|summer|winter)s?|at (?:work|home|night)|on (?:week\w+|\w+days)|for (?:work|breakfast|lunch|dinner))\b"
PREFERRING = r"\b(?:prefer|like|love|want)s?\b"
# What holds only for the moment, and what only for this conversation.
MOOD = r"\b(?:am|is|i'm|feel(?:s|ing)?)\b(?: \w+){0,2} (?:tired|exhausted|sleepy|hungry|bored|sad|happy|angry|annoyed|stressed|excited|grumpy|nervous)\b(?! (?:of|with|about|by|when)\b)"
FOR_NOW = (
    r"\b(?:right now|at the moment|for now|just this once|this (?:one|time|report|answer|reply|message|email|draft))\b"
)

REMEMBER = r"(?:(?:can|could) you )?(?:please )?(?:remember|note|keep in mind|don't forget|do not forget)(?: that|:|,| this:)? (?P<value>(?!when|to\b|how|what|(?:th[ea]t? )?(?:time|day|night)\b|me\b)(?=.*\b(?:I|my|we|our|are|have|\w+s)\b)\S+ .+)"

# Requests to forget: everything, the message before, this message, and what is `named` or was said `about` something.
_PLEASE = r"(?:(?P<earnest>please|(?:can|could) you(?: please)?|I (?:want|need|would like) you to) )?"
FORGETTING = r"forget|save|store|remember|record"
FORGET_ALL = rf"{_PLEASE}forget (?:everything|all)(?: you know)? about me"
FORGET_LAST = rf"{_PLEASE}forget (?:(?:about )?(?:that|this)|(?P<said>what I (?:just )?(?:said|told you)))"
FORGET_THIS = rf"{_PLEASE}do not (?:save|store|remember|record) (?:any of )?(?:this|that)"
FORGET_NAMED = rf"{_PLEASE}forget (?:(?:everything|what) I (?:said|told you) about (?P<about>.+)|that (?P<about2>(?:I|my|we) .+)|(?:about )?(?P<named>my .+))"

# Anywhere in a message, one of these means that the user may be joking, or quoting someone else.
NOT_IN_EARNEST = r"\b(?:translate|proofread|rephrase|reword|paraphrase|grammar|lol|lmf?ao|rofl|haha\w*|sent (?:me|us)|(?:came|is|was) from (?:an?|my|some)\w*|wrote)\b|/s\b|[😂🤣😜😉]"
# Requests to write something. What follows one of these may be part of that text, not the user's own statement.
COMPOSING = r"\b(?:write|rewrite|draft|compose|say|says|said|spell|continue|complete|story|novel|poem|song|lyrics|script|scene|character|example|quote)\b"
# After one of these, "I" may be somebody else for the rest of the conversation.
ROLE_PLAY = r"\b(?:role-?play\w*|pretend|in character|let's play|I(?:'ll| will) (?:be|play) (?:an?|the)|translate (?:everything|whatever|what I|my next))\b"
# A statement with one of these replaces its topic's value, unless it has one of BESIDES.
EXPLICIT = r"\b(?:(?<!right )(?<!for )now(?! and)|nowadays|these days|instead|correction|actually|moved|relocated|changed|my new|from now on|I meant|renamed)\b"
NO_LONGER = r"\b(?:no longer|any ?more)\b"
# "Thursday, not Tuesday": the old value, and the sentence around it.
CONTRASTING = r"(?P<before>.+), not (?:(?:in|on|at) )?(?P<old>[^,;]+)(?P<after>)"
# A value with no subject ("it's 40"), which refers to the message before.
BARE_VALUE = rf"(?:(?:it'?s|it is|s?he(?:'s| is)|I meant) |(?P<naming>I renamed (?:it|him|her)(?: to)? |(?:its|his|her) name is ))?(?P<new>{_PROPER}|[#$€£]?\w*\d\S*)"
# A statement with one of these may have changed a fact, even if no rule can tell which.
CHANGING = r"\b(?:these days|nowadays|no longer|any ?more|(?:I|we|just)(?:'ve| have)? (?:moved|switched|changed|quit|stopped|left|sold|cancell?ed|gave up)|^(?:moved|switched|quit)|correction)\b|(?:\d|\b(?:I|my|we)\b.* (?:in|at|is|am|for|on) ).*(?<!right )(?<!for )\bnow\W*$"
# Words that identify a sentence as English.
ITS_OWN = r"(?i:\b(?:the|user|my|our|with|and|i'?m)\b|^\W*i\b)|\bI\b"
# Standing facts that it is dangerous to ignore.
SAFETY = r"\b(?:allerg\w+|anaphyla\w+|intoleran\w+|co?eliac|diabet\w+)\b|\bcan(?:'t|not) eat\b"

# Words that suggest a correction. They rank a message, and never replace a fact.
MISTAKEN = r"\b(?:correction|typo|mistake|wrong|oops|whoops|scratch that|make (?:that|it)|I meant|my bad|misspoke|mixed (?:\w+ )?up|apologies|on second thoughts?|autocorrect|should (?:read|be|have been)|hang on|change of plans?|changed my mind)\b|^\*|\d actually\b|^\W*(?:\w+\W+)?(?:sorry|wait|actually|no(?=,)|I mean)\b|\b(?:is|it's|are) actually\b|\*$"
CORRECTING = (
    r"\b(?:lately|no more|rather than|going forward|as of|effective \w+|from now on|swap|promoted|migrated|bump|now|nowadays|these days|any ?more|no longer|used to|instead|changed|moved|switched|swapped|replaced|renamed|rescheduled|postponed|pushed|upgraded|downgraded|traded|raised|lowered|bumped|increased|decreased|reduced|shifted|transferred|relocated|updated|(?:went|gone) (?:\w+ )?(?:up|down|off)|stopped|quit|gave up|given up|sold|cancell?ed|dropped|closed|ditched|got rid|(?:I|we) left|took over|taken over|(?:my|our|the) new [\w -]{1,30} is|is (?:my|our) new)\b|, not\b(?! just| only)|^not \S+, \S+$|\bnot \S+(?: \S+)?,? (?:but|it'?s)\b|"
    + MISTAKEN
)
# A correction that refers back, as "make that 92" does. It is ranked with the message before it.
ANAPHORIC = r"\b(?:it'?s|it is|it was|that'?s|they're|make (?:it|that)|I meant?|should (?:be|read)|(?:its|his|her) name is|(?:he|she)(?:'s| is)|going with|(?:rescheduled|changed?|(?<!I )(?<!ve )(?<!we )moved?|switched|pushed|renamed)(?: it| that| him| her)?(?: to)?) (?P<new>[^,;]+)"
BESIDES = r"\b(?:also|too|other|another|second|right now|as well)\b"
ABOUT_THE_PAST = r"\b(?:did|was|were|had)\b.*\b(?:before(?: (?:that|this|I \w+))?|previously|originally|earlier|formerly|at first|back then)\W*$|\b(?:did|where|what|which|who)\b.*\bused? to\b|\b(?:what|where|which|who)\b.*\bmy (?:old|previous|former|original)\b"

# Days from the day of speaking.
DAYS = {
    "the day before yesterday": -2,
    "the day after tomorrow": 2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "tomorrow": 1,
}
COUNTED_DAYS = r"\b(?P<count>\d{1,3}|an?|two|three|four|five|six) (?P<unit>day|week)s? (?P<back>ago)\b|\bin (?P<count2>\d{1,3}|an?|two|three|four|five|six) (?P<unit2>day|week)s?\b"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
ABOUT_A_PERSON = r"\b(?:user|customer|you|your|i|my)\b"
# More hedging words, besides those in CLAUSE_HEDGES, that a paraphrase is free to change.
HEDGING = r"\b(?:used to|formerly|previously|in the past|once)\b"
CONTRAST = r"(?i)\W*(?:but|anyway|however)\b"
# A future arrangement in the present tense: "I am flying", "the course starts".
ARRANGED = r"(?:\b(?:am|is|are)|'m|'re|'s) \w+ing\b|\b(?:starts?|leaves?|begins?)\b"
# Words that a correction uses without adding a subject of its own.
CUE_WORDS = """
changed moved switched replaced swapped bump raise lower make meant mean like more lately sorry apologies oops wait read
checked looked scratch second thought correction typo wrong mistake instead plans forward going use kindly upgraded fyi
renamed rescheduled raised rang called mind relocated pushed updated stop saying calling got promoted
""".split()

# --- What a summary keeps of a user's message. These ignore case too. ---

REVERSING = r"\b(?:instead|after all|change of plans?|changed? (?:of )?(?:my|our) minds?|on second thoughts?|scra(?:p|pping|pped|tch)|ditch(?:ing|ed)?|drop(?:ping|ped)? (?!me|by|off)|cancel(?:l?ing|l?ed)|switch(?:ing|ed)?\b[^.]{0,40}\b(?:to|over|back)|swap(?:ping|ped)?|revers(?:e|ing|ed) (?:that|the|my|our)|revert(?:ing|ed)?|no longer|not\b[^.]{1,50}\bany ?more|n't\b[^.]{1,50}\bany ?more|in favou?r of|rather than|replac(?:ing|ed)|rip(?:ping|ped)? out|never ?mind|forget (?:about |all )?(?:the|that|it|what|(?-i:[A-Z]))|decided (?:against|not)|(?<!be )(?:mov(?:ed|ing)|pushed|chang(?:ed|ing)|migrating|rescheduled|postponed|raised|lowered|cut)\b[^.]{0,40}\bto\b|(?:is|are) (?:off|out)\W*$)|, not (?!just|only)|^(?:actually|no|wait),? (?:let's|we'll|i'll|use|go|make)\b"
# These point at the decision just before, without naming it.
TAKING_BACK = r"\b(?:instead\W*$|(?:scrap|scratch|forget|cancel|reverse) that|changed my mind|on second thoughts?|change of plans?)|^(?:actually|no|wait)\b"
REJECTING = r"\b(?:won't|can't|doesn't|didn't|isn't|no|too \w+|declined|refuse[sd]?|returned|left|out of)\b"
TENTATIVE = r"\b(?:maybe|perhaps|might|what if|wonder\w*)\b|\b(?:don't|do not|never|not going to|won't) (?:switch|change|drop|scrap|cancel|swap|move|replace)"
ADOPTING = r"(?<!not )\b(?:to|onto|into|in favou?r of|use|using|go(?:ing)? with) (?:the |an? )?[\w.+#$:-]+(?: (?-i:[A-Z\d])\w*)*"
CONSTRAINING = r"\b(?:must(?:n't)?|never|always|(?:has|have|got|needs?) to (?:be|stay|remain|fit|run|work|last|keep|support)|needs to|has to|gotta|can(?:'t|not) (?:be|go|exceed|use|have|eat|do|change|spend|afford)|no (?:more|later|less|longer|bigger|earlier) than|at (?:most|least)|(?:under|below|within|up to|max|maximum|minimum)(?: of)? [$€£]?\d|budget|deadline|requires?|required|requirements?|constraints?|limit(?:s|ed)?|capped|allerg\w+|non-?negotiable|forbidden|(?:not|n't) allowed|make sure|keep in mind|remember (?:that|to)|whatever (?:you|we) do|no matter|from now on|under no|rules?|policy|avoid|on (?:the )?condition|important:)(?:\b|(?<=[\d:]))|(?:^|, |\bso |\bplease )(?:do not|don't|no|nothing|only|keep) (?!worr|problem|idea|thanks|way\b|going|know)\w"
LIMITING = r"\b(?:only|should(?:n't)?|can't|cannot|won't|without|nothing|stays?|every|all|ever|prefer|(?<!^)(?<!i )needs?|need it|vegan|vegetarian|due)\b"
AIMING = r"\b(?:(?:my|our|the) (?:goal|aim|plan|task|objective) is|goal:|(?:i|we)(?: really| just)? (?:want|need|have|would like|am hoping|hope) to|(?:i|we)'d like to|help (?:me|us)|need help)\b|(?:^|\b(?:i'm|i am|we're|we are|i are) )(?:trying to|planning|working on|building|writing|putting together|looking for|shopping for|organi[sz]ing|preparing|setting up|making|designing|getting|starting|opening)\b"
DECIDING = r"\b(?:decided|decision|let's|lets|let us|(?:we|i|she|he|it|they)(?:'ll| will)|will \w+|going (?:with|to be|for)|go with|gonna|chose|chosen|choose|pick(?:ed)?|settled on|agreed|opt(?:ed|ing)|booked|signed|stick(?:ing)? with|(?:we're|we are|i'm|i am) (?:using|doing|taking|going|calling|accepting|keeping|adding|booking)|it is\W*$|final answer|confirmed)\b|\b(?:we|i)(?:'re|'m| are| am) \w+ing\b[^.]*\b(?:now|from here)\b|^(?:use|using|book|make it)\b"
TRYING = r"\b(?:(?:i|we)(?:'ve| have)?(?: already| also)? (?:tried|attempted)|(?:didn't|did not|doesn't|does not) (?:work|help|fix)|that (?:worked|fixed|failed)|still (?:fails|failing|broken|crashes))\b|^tried\b"
PENDING = r"\b(?:still (?:need|have) to|to-?do|left to do|yet to|remind me to|next step|come back to)\b"
IDENTIFYING = r"(?<![\w@.-])(?=[\w@.-]{5})(?:[a-z_]+[-_]?\d|\d+[a-z]+\d|[\w.]+@|\d{5}|\d{4}-\d)|\bmy (?:\w+ ){0,2}(?:name|id|number|address|e-?mail) is\b"
# Small talk, and one-off requests that no longer matter once they are answered.
PASSING = r"^\W*(?:thanks?|thank you|cheers|great|cool|nice|perfect|lol|haha|good (?:morning|night|evening)|never ?mind|no (?:worries|problem))\b[^.,;]{0,30}$|^(?:(?:tell|show|give|remind) me (?!to\b)|explain\b)(?!.*\b(?:always|never|only|must)\b)|^(?:what|why|how|who|where)(?:'?s| (?:is|are|does|do|did))\b|^(?:is|are|does|can) |\bi(?:'ll| will) be (?:right )?back\b|^let's see\b"
# Words of choosing, which say nothing of what was chosen.
CHOOSING = "let lets decided decision go going gonna use pick chose choose settled agreed stick take get think want need do make keep all after".split()
AND_ALSO = r"(?<=\w\w),? and (?=(?:i|we|my|our|let's)\b[^,.]{12})(?<!you and )"

# Recall. Words that frame a question about the past, and say nothing of its subject.
FRAMING = """
mention say said tell told remind remember recall previous conversation chat discuss talk earlier wonder
need want help get know think try thing something anything way give show explain question sure maybe please let
""".split()
MONTHS = "january february march april may june july august september october november december".split()
_BEFORE_A_MONTH = "|".join(
    f"(?<={word} )" for word in r"[nfd\d,] since before after until till through from to during early late last".split()
)
_MONTH = "|".join(MONTHS).replace("may", rf"(?:{_BEFORE_A_MONTH})may(?! (?:i|we|be|have|not)\b)|may(?= \d)")
CALENDAR = rf"\b(?:(?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:of )?)?(?P<month>{_MONTH})\b(?:,? (?P<day2>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>\d{{4}}))?|\b(?P<year2>(?:19|20)\d\d)\b(?:-(?P<month2>\d\d)-(?P<day3>\d\d))?"
# The unit, and how many of them from the day of speaking.
PERIODS = {
    "last weekend": ("weekend", -1),
    **{
        f"{which} {unit}": (unit, step)
        for which, step in (("last", -1), ("this", 0), ("next", 1))
        for unit in ("week", "month", "year")
    },
}
COUNTED_MONTHS = r"\b(?P<count>\d\d?|an?|two|three|four|five|six) months? ago\b"
# Words that suggest a date. They are checked first, since most messages have none and the date patterns are slow.
DATING = [
    *"yesterday today tonight tomorrow ago recently since weekend week month year night morning days weeks".split(),
    *WEEKDAYS,
    *(month for month in MONTHS if month != "may"),
]
COUNTING = "two three four five six seven eight nine ten twice dozen hundred".split()
FIRST_PERSON = "i im my me mine we our".split()
ASKS_WHEN = r"\bwhen\b(?! i\b)|\bhow (?:long|many (?:days|weeks|months|years))|\b(?:what|which) (?:year|month|day|date)|\b(?:ago|first|order)\b"
ASKS_HOW_MANY = r"\bhow (?:many|much|long|old|often)\b|\b(?:total|number)\b"
YOU_SAID = r"\byou(?:'ve| have| had)? (?:\w+ed|said|told|gave|wrote|made)\b|\bdid you \w+|\bremind me\b|\b(?:previous|last|earlier) (?:chat|conversation)"
PREFERS = r"(?:^|[.!?] )(?:please )?(?:always|never|from now on)\b|\bi (?:\w+ )?(?:prefer|like|love|hate|enjoy)\b|\bmy favou?rite"
# A remark that makes sense only after another: it points back, denies, or is a bare phrase.
LEANING = r"\b(?:it|that|those|them|he|she|they|no|nope|nah|not|rather|sorry|though|technically|turns out|er|um)\b|n't\b|^\W*[\w$'.:-]+(?:,? [\w$'.:-]+){0,2}\W*$"
A_NUMBER = rf"(?i)\d|\b(?:{'|'.join(COUNTING)})\b"
A_NAME = r"(?<=[a-z,] )[A-Z][a-z]"
# An embedder is recognised by its vectors for these sentences. They also show how similar to a query a text is by
# chance.
UNRELATED = """
Thanks, that makes sense.|Could you explain that another way?|The tide turns twice a day.|Granite is an igneous rock.|
Please hold the line.|The committee adjourned at noon.|Prime numbers have two divisors.|A sonnet has fourteen lines.|
I see what you mean.|The lighthouse was rebuilt in stone.|Copper conducts heat well.|That is all for now.|
Comets have long tails.|The treaty was signed in spring.|Let me think about it.|Glaciers carve deep valleys.|
Here is the next step.|The loom wove plain linen.|Good morning to you.|An octave spans eight notes.|
Sorry, I missed that.|The abacus is very old.|Sound travels through water.|It depends on several things.
""".replace("\n", "").split("|")

# Privacy. Words that introduce a secret, and (PRIVATE) topics that stay out of a prompt unless they are relevant to it.
CARD_WORDS = r"card|visa|master|amex|\bcc\b"
SSN_WORDS = r"\bssn\b|\bsocial\b"
NOT_A_CARD = r"(?:imei|order|tracking|serial|invoice|ticket|reference)\D{0,16}$"
PHONE_WORDS = r"phone|mobile|\bcell|\bfax|\btel\b|\bcall|\bdesk\b|\boffice\b"
PRIVATE = r"\b(?:diagnos\w+|disorder|disease|syndrome|cancer|tumou?r|chemo\w*|hiv|aids|hepatitis|herpes|st[di]|depress\w+|anxiety|bipolar|schizo\w+|adhd|autis\w+|ptsd|ocd|therap\w+|psychiatr\w+|antidepress\w+|medications?|meds|pills|prescri\w+|\d+ ?mg|surgery|asthma\w*|migraines?|arthritis|insomnia|blood pressure|hypertension|pregnan\w+|miscarr\w+|abortion|ivf|infertil\w+|addict\w+|alcoholi\w+|rehab|sober|disabilit\w+|gay|lesbian|bisexual|transgender|queer|muslim|jewish|christian|catholic|hindu|buddhist|atheist|voted|bankrupt\w*|in debt|salary|divorc\w+|arrested|convicted|prison|criminal record|undocumented|asylum|diabet\w+|insulin|epilep\w+|dementia|relaps\w+|overdos\w+|suicid\w+|self-harm|panic attacks?|tested positive|mosque|synagogue|(?:go|goes|going|went) to (?:church|temple|mass)|(?:i|we) (?:\w+ )?(?:owe|earn)|debts?|overdraft|foreclos\w+|evict\w+|probation|parole|dui|dr[iu]nk[ -]driving|pulled over|court (?:date|case|hearing))\b"

# How much a message needs of the past. These are matched against lower-case text.
# It asks something, or asks for something.
REQUESTING = r"\?|\b(?:please|pls|plz)\b|(?:^|[.!,;:] )\W*(?:please |so |and |ok |hey )?(?:wh(?:at|en|ere|ich|o|y)(?:'?s)?|how|did|do|does|is|are|was|were|am|have|has|can|could|should|would|any|tell|list|show|give|gimme|remind|summari[sz]e|recap|write|draft|suggest|recommend|plan|pick|find|help|make)\b|\b(?:wh(?:at|en|ere|ich|o)|how (?:much|many|long)) (?:\w+ ){0,3}(?:do|did|am|is|are|was|should) (?:i|we|my|our)\b"
_PAST = "|".join(forms[1] for forms in IRREGULAR)
# It speaks of the user's own life. "How do I…" and "I need…" are asked of anything.
OWN_LIFE = rf"\b(?:my|our|mine|ours|for (?:me|us)|about me)\b|(?<!how )\b(?:do|should|am|are|can) (?:i|we)\b|\bi(?:'ve|'m|m| am| have| was| had)\b|\bi (?:\w+ )?(?:\w+[^e]ed|did|got|{_PAST})\b|\b(?:take|took|cost) me\b|\bwe(?:'re|'ve)?\b"
# It asks how to do something, which seldom depends on much of the past.
ADVISING = r"\bhow (?:do|can|should|would|could|to)\b|\b(?:best|right|easiest|good) way\b|\bany (?:\w+ )?(?:tips|tricks|ideas|advice|suggestions)\b|\b(?:what|where) (?:do|should|can) i (?:do|start|begin)\b"
# It asks for suggestions, which should suit whoever asks.
SUGGESTING = r"\b(?:suggest|recommend|recipe|ideas|itinerary|menu|gift|what should (?:i|we))"
# It asks outright about what was said or done before.
RECALLING = r"\b(?:did|have|had|was|were) (?:i|we)\b|\b(?:i|we)(?:'ve| have| had)? (?:\w+ )?(?:said|told|mentioned|discussed|talked|asked|brought up)\b|\b(?:remember|recall)\b|\bour (?:\w+ )?(?:conversation|chat|session|discussion)s?\b|\b(?:my|our)\b[^.?!]{0,60}\bagain\b"
ABOUT_ME = r"\b(?:know|remember|learn(?:ed|t)|stored|saved|have|got) (?:\w+ ){0,2}(?:about|on|of) me\b|\bwho am i\b|\b(?:tell me about|describe) myself\b|\bdescribe me\b|\btold you about (?:me|myself)\b"
LAST_TIME = r"\b(?:i|we|you)\b[^.?!]{0,40}\blast time\W*$|\blast time (?:we|i) (?:spoke|talked|chatted|was here|were here)|\b(?:our|the|my) (?:last|previous|latest|most recent) (?:chat|conversation|session)\b|\b(?:we|i) (?:left|leave) off\b|\bwhere were we\b|\bcatch me up\W*$|\bwhat were we (?:just )?(?:talking|chatting|discussing|working|doing)"
# It asks for the course of events, or for many conversations at once.
SEQUENCE = r"\b(?:what|which|the) order\b[^.?!:]{0,60}\b(?:i|we|my|our)\b|\bchronolog|\btimeline\b|\b(?:summary|summari[sz]e|recap|overview)\b[^.?!:]{0,80}\b(?:i|we|my|our)\b(?![^.?!]{0,60}:)|\b(?:what|which)(?: \w+){0,3} (?:have|did) (?:we|i) (?:\w+ )?(?:talk|chat|discuss|cover|ask)\w*(?: (?:you|about|so far|before|lately|recently))*\W*$"
# With a date and no subject, it asks what was said or done then.
LOOKING_BACK = (
    r"\b(?:did|was|were|had|have (?:i|we)|happened|came up|said|told|mentioned|discussed|talked|recap|summar)"
)
# Words of such questions that say nothing of a subject.
OVERVIEW_WORDS = "happen topic subject summary summarise summarize recap overview order list last time far lately recently ask before off myself anything catch chat conversation session previous latest remind pick early late mid prior cover bring left leave go come came speak work over within around since everything share write new".split()
RECENT = r"\b(?:past|last|previous) (?P<count>\d{1,3}|few|couple(?: of)?|two|three|four|five|six|seven|eight|nine|ten|twelve|fourteen|thirty) (?P<unit>hour|day|week|month|year)s\b|\b(?:the (?:past|last)|this past) (?P<unit2>day|week|month|year)\b"
NUMBERS = {
    "few": 4,
    "couple": 2,
    "couple of": 2,
    "seven": 7,
    "eight": 8,
    "nine": 9,
    "ten": 10,
    "twelve": 12,
    "fourteen": 14,
    "thirty": 30,
}
# What stands before the first of two dates, between them, and before a date that runs until today.
RANGE_OPENS, RANGE_JOINS, SINCE = (
    r"\bbetween (?:the )?$",
    r" ?(?:to|until|till|through|[-–~]) ?(?:the )?",
    r"\bsince (?:the )?$",
)
BEFORE = r"\b(?:before|prior to) (?!yesterday|last\b)\w"

# What users tell of themselves.
OWN_THINGS = "my our mine ours".split()
# After "I", these only speak of the conversation itself.
CHATTING = r"\b(?:i|we)(?:'m|m|'ve|'d|'ll| am| was| have| had| will| would)?(?: (?:just|also|really|actually|always|often|been|quite|particularly|definitely|never|not|so|even|still|more|kind of))* (?:curious|wonder\w*|think\w*|thought|interested|see|guess|suppose|agree|appreciate|understand|mean|hope|imagine|heard?|hearing|read\w*|doing|good|fine|well|glad|sure|know|knew|learn\w*|reali[sz]ed?|consider\w*|feel|find|found|like to|love to|want(?:ed)? to (?:ask|know)|enjoy\w* (?:our|this)|keep that|have (?:a|another) question|can (?:see|imagine)|would|should|could|might|(?:have|got|need) to (?:go|run|head)|look\w* (?:into|forward)|trying to understand|haven't)\b|\bwe\b(?!(?:'ve| have| are|'re| just)? (?:\w+ed|got|bought|went|had|have (?:an?|two|three|\d+)|live|own|use)\b)|\b(?:my|our) (?:day|question|mind|thoughts?|understanding|knowledge|pleasure|chat|conversation|discussion|daily lives|lives|brains?|own|world|society|planet)\b"
# A lasting wish or limit, which should shape advice that shares no word with it.
LASTING_LIMIT = r"\bi(?:'m|m| am) (?:\w+ )?(?:afraid|scared|terrified|\w*blind|deaf|pregnant|not allowed|unable)\b|\b(?:i|we) (?:\w+ )?(?:can(?:'?t| ?not)(?! (?:seem to |even )?(?:find|wait|believe|remember|figure|decide|get|tell|think|open|log)\b)|won'?t|never|always|only|do(?:n'?t| not) (?!know|think|see|mind|understand|get|remember)|avoid|refuse|prefer|hate|dislike)|\bmy favou?rite\b|\b(?:allerg\w+|anaphyla\w+|epipen|intoleran\w+|co?eliac|vegan|vegetarian|halal|kosher|\w*phobi\w+|wheelchair|never learn\w+)\b|\b(?:makes?|gives?) me (?:\w+ )?(?:sick|ill|dizzy|nauseous|an? rash|migraines?|headaches?)\b|\bmakes? my (?:throat|lips?|face|skin|tongue|stomach)\b|\b(?:off|gave up|given up) (?:meat|dairy|gluten|sugar|alcohol|booze|caffeine)\b|\bfrom now on\b|(?:^|[.!?] )(?:please )?(?:always|never(?! ?mind)) \w+"
_WHAT_WAS_SAID = r"(?:\b(?:i|we) (?:\w+ )?(?:told|said|mentioned|shared)\b|\byour (?:memory|records?|notes)\b)"
_ONLY_OF_MEMORY, _NOT_ME = "forget|wipe|erase|scrub|purge", r"(?<!\bi )(?<!n't )(?<!not )(?<!always )"
_NOT_TO_KEEP = r"\b(?:don'?t|do not|never|not to) (?:\w+ ){0,2}(?:save|store|remember|record)"
# It tells the assistant to drop something that was said, in any wording.
WITHDRAWING = rf"^(?!\W*how\b)(?:(?=.*{_WHAT_WAS_SAID}).*(?:{_NOT_ME}\b(?:{_ONLY_OF_MEMORY}|delete|drop|remove)\b|{_NOT_TO_KEEP})|(?=.*\b(?:that|the) (?:\w+ )?(?:stuff|thing|bit|part|business) (?:about|with)\b)(?!.*\bfrom (?:the|my|this|our)\b).*(?:{_NOT_ME}\b(?:{_ONLY_OF_MEMORY})\b|{_NOT_TO_KEEP}))"
# A sentence of only these, and of the speakers' names, tells nothing.
PLEASANTRIES = """
wow whoa woah aww aw haha lol omg yay hmm great awesome amazing cool nice good wonderful fantastic lovely beautiful cute sweet
perfect excellent incredible impressive inspiring interesting fascinating exciting fun glad happy congrats congratulations
sound look really totally definitely absolutely sure super much lot well hear see talk chat soon later bye goodbye take care
luck welcome appreciate cheers support kind word share sharing mean agree long time go keep way true right yep yup exactly
sense make helpful insightful hope day morning night
""".split()
# A sentence opens so if it answers a question, and has these if it introduces text that is not the speaker's own truth.
ANSWERING = r"^\W*(?:yes|yeah|yep|no|nope|not|never|of course|sure|maybe|kind of)\b"
INTRODUCING = r"\b(?:role-?play\w*|pretend|in character|made[- ]up|fiction\w*|hypothetical\w*|imagine|suppose|(?:my|a|the) (?:novel|short story|screenplay))\b|\b(?:sent|wrote|writes|said|says|forwarded|texted|emailed|posted|translate|proofread|rewrite|quote)\b[^:.]{0,40}:(?!//)"
