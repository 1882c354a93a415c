"""Korean. Patterns apply to composed (NFC) text."""

# Particles, by what the syllable before them must end in.
AFTER_CONSONANT = "이 은 을 과 으로 으로는 으로도 이랑 이나 이라고 이라는 이야 이에요 이고 이었다 이었어요".split()
AFTER_VOWEL = "가 는 를 와 랑 라고 라는 예요 였다 였어요".split()
AFTER_EITHER = "에 에는 에도 에서 에서는 에서도 에게 에게는 한테 께서 부터 까지 보다 보다는 처럼 마다 입니다 이다 인데 인데요 들".split()
# Many two-syllable nouns end in these (포도, 회의), so they come off only a longer word.
AFTER_TWO_SYLLABLES = "도 의 만 로 로는 야 다 고 이요".split()

# Endings of verbs and adjectives. A leading jamo stands for the final consonant of the syllable before it.
ENDINGS = """
습니다 습니까 ㅂ니다 ㅂ니까 는다 ㄴ다 는데 는데요 어요 아요 여요 세요 네요 거든요 거든 지만 어서 아서 으면 지요 죠 는군요 시는군요
었다 았다 었어 았어 었어요 았어요 었습니다 았습니다 었는데 았는데 었고 았고 ㅆ다 ㅆ어 ㅆ어요 ㅆ습니다 ㅆ는데 ㅆ고
""".split()
# Endings that also end nouns, so they come off only these stems or a stem that ends in 하.
SHORT_ENDINGS = "고 지 다 어 아 요 서 게 기 는".split()
COMMON_STEMS = """
살 먹 있 없 않 싶 좋 싫 맞 같 많 읽 입 받 끊 만들 알 놀 팔 마시 다니 키우 바꾸 보내 가르치 배우 모르 즐기 피우 치 타 쓰 하
""".split()

FUNCTION_WORDS = """
나 내 저 제 난 전 우리 저희 너 네 당신 그 이 그것 이것 그거 이거 것 거 수 등 및 또 또는 그리고 그런데 근데 그래서 하지만
뭐 무엇 뭔 어디 언제 누구 왜 어떻게 어떤 무슨 안 못 좀 잘 더 있 없 않 못하 하 해 되 이다 안녕 안녕하 감사 고마워 응 예 아니 뭐야 뭐였지
""".split()

FILLERS = (
    "사용자 유저 정말 진짜 너무 아주 매우 엄청 전혀 사실 요즘 지금 현재 이제 항상 원래 참고 최근 제일 가장 중".split()
)

ALIKE = [
    line.split()
    for line in """
    살아요 거주
    좋아해요 사랑
    알레르기 알러지
    엄마 어머니
    아빠 아버지
    일해요 근무
    2 두
    3 세
    5 다섯
    """.strip().splitlines()
]

IMPLICATIONS = {
    r"(?:으로|로) 이사(?:했|왔| 왔|를 했)\w*": "에 살아요",
    r"(?:으로|로) 일(?:해요|합니다|하고 있\w+|해)": "입니다",
}

SELF = r"^(?:저|나|제|내|난|전|사용자|유저)(?:는|가|도)?$"
SUBJECT = r"[은는이가]$|께서$"
# Particles that give a noun a part which a paraphrase must keep.
RELATIONS = {"than": r"보다는?$", "from": r"부터$", "like": r"처럼$", "to": r"(?:에게|한테)는?$"}

NEGATION = r"(?<![가-힣])(?:안|못)(?![가-힣])|(?<![가-힣])(?:안|못)(?=먹|좋|해|했|하|가요|갔|살|마|보내|보냈)|않|못[하해했합한]|없|아[니닌닙냐](?!요,)|말고|빼고|대신"
CLAUSE_BREAK = r"(?:(?<=는데|인데|지만|이고|니라|말고|빼고|[하살먹았었했있]고|[어아해]서|니까)|(?<=다니고|키우고|마시고)),?\s(?!있|싶|계)|(?<=[요다]),\s"
ASKING = r"(?:나요|까요|습니까|인가요|을까|할까|던가|냐)\W*$"

MESSAGE_HEDGES = {"play": r"농담|거짓말|뻥이|역할극|가정[하해]|상상[하해]|(?:다|라)고 (?:치|쳐)"}
SENTENCE_HEDGES = {
    "condition": r"만약|만일|예를 들|(?:다|으|이라|하|되|살|가|오|보|니|우|시|내)면(?![가-힣])",
    "hearsay": r"(?:다|라)(?:고|는)\s?(?:하|해|했|한|들|말|소문|꿈|생각|오해|착각)|[다라]던데|대요|(?<=[한산간온는])대(?![가-힣])|(?<=이)래요|꿈에서",
}
CLAUSE_HEDGES = {
    "doubt": r"아마|지도 몰|지도 모|[것거] 같|듯|뻔|수도 있",
    "intent": r"싶|좋겠|려고|려 한|예정|계획|생각 ?중|생각이|고민|(?<=[가-힣]) ?(?:거야|거예요|겁니다|것이다)|겠|야 (?:해|한|합|돼)|내일|내년|다음 ?[주달]",
    "past": r"예전|옛날|과거|한때|어릴 ?때|전에는|였|이었",
}
SECOND_THOUGHTS = r"^\W*(?:아니|아,? |앗|잠깐|죄송|미안|정정|취소)"

OTHER_PEOPLE = r"엄마|아빠|어머니|아버지|부모|할머니|할아버지|동생|언니|누나|오빠|(?<![가-힣])형|남편|아내|아들|(?<![가-힣])딸(?!기)|삼촌|이모|친구|동료|상사|이웃|그녀|걔"

STANDING = r"알레르기|알러지|못 ?먹|먹지 못|채식|비건|할랄|당뇨|항상|절대|존댓말|반말|(?:제|내|사용자의?) 이름|어로 (?:답|대답|말)"

TASKS = r"번역|요약|교정|고쳐|다듬|검토|다음|아래|메일|편지|문장"

ANOTHER_SUBJECT = rf"(?:\S+ )?\S?(?:{OTHER_PEOPLE})(?:님|분|들)?(?:[은는이가도의]|께서)?\s"
OWN_SUBJECT = r"(?<![가-힣])(?:저는|제가|나는|내가|저도|나도|전|난)\s"
