"""Which credentials, account numbers and identity numbers are detected, and which look-alikes are not.

The examples are model-written and model-labelled. ⟦Brackets⟧ mark exactly what must be found.
"""

import re
import time
import unicodedata

import pytest

from tests.support.basics import flat
from turnkeeper.privacy.detectors import NEVER_REMEMBERED, answers

CREDENTIALS = r"""
My token is ⟦9f8e7d6c5b4a39281706f5e4⟧.
the key for staging is ⟦a8F3kQ9zL2mX⟧
Our secret: ⟦plum4821⟧
Use ⟦7d6c5b4a3928⟧ as the token
토큰은 ⟦9f8e7d6c5b4a⟧야
Remember that my bank login is ada / ⟦Tr0ub4dor⟧.
My login is ada1990/⟦sunshine⟧.
creds: admin:⟦hunter22⟧
The credentials for the router are admin and ⟦Xk42plum⟧
My username and password are ada1990 / ⟦Xk42plum⟧
username ada1990, password ⟦Xk42plum⟧
My security answer is ⟦Fluffy⟧.
The answer to my security question is ⟦Elm Street⟧, if they ask.
Security question: first pet? Answer: ⟦Fluffy⟧
My security answers are ⟦Fluffy⟧.
보안 질문 답은 ⟦바둑이⟧
{"db_password":"⟦s3cr3tZ9⟧"}
{"user":"ada1990","password":"⟦s3cr3tZ9⟧","port":5432}
{"pin":⟦4821⟧,"ok":true}
{"body": "{\"clientSecret\": \"⟦plumtree⟧\"}"}
password: ⟦mysecretpass⟧
My password is ⟦p@ss(word)1⟧
app.config['SECRET_KEY'] = '⟦plumtree⟧'
smtpPassword: ⟦sunshine⟧
export API_TOKEN=⟦plumtree⟧
PGPASSWORD=⟦s3cr3tZ9⟧ psql
SLACK_BOT_TOKEN=⟦plum4821⟧
SECRET_KEY_BASE=⟦0f1e2d3c4b5a⟧
encryption_key: ⟦Zm9vYmFyMTIzNDU2⟧
https://example.org/feed?token=⟦a8F3kQ9zL2mX⟧&page=2
mi contraseña del banco es ⟦Luci4!Valencia⟧
mi contrasena es ⟦girasol⟧.
⟦Luci4!Valencia⟧ es mi contraseña
la clave del wifi es ⟦casa2024⟧
mi PIN de la tarjeta es ⟦4821⟧
Mon mot de passe pour la banque est « ⟦soleil levant⟧ »
Mein Bankpasswort lautet ⟦Sonne_77⟧.
Meine PIN für die Karte ist ⟦1987⟧
la mia password della banca è ⟦482193⟧
minha senha do banco é ⟦482193⟧
mijn wachtwoord voor de bank is ⟦Tulp#Geel⟧
mitt losenord till banken ar ⟦Sommar24⟧
min adgangskode er ⟦Sommer24⟧
salasanani on ⟦Kesä2024⟧
moje haslo do banku to ⟦Wiosna24⟧
Mój PIN do karty to ⟦4821⟧
moje heslo do banky je ⟦Jaro2024⟧
BANKA ŞİFREM ⟦482193⟧
мой пароль от банка ⟦солнышко123⟧
мій пін-код від картки ⟦4821⟧
كلمة المرور الخاصة بي هي ⟦Qamar2024⟧
הסיסמה שלי לבנק היא ⟦Shalom24⟧
मेरा बैंक पासवर्ड ⟦482193⟧ है
kata sandi bank saya adalah ⟦Melati24⟧
mật khẩu ngân hàng của tôi là ⟦482193⟧
mat khau cua toi la ⟦Hoa2024⟧
รหัสผ่านธนาคารของฉันคือ⟦Mali2024⟧ครับ
我的银行密码是⟦482193⟧。
パスワードは⟦sakura⟧です
カードの暗証番号は⟦４８２１⟧です
비밀번호 현관문은 ⟦4821⟧이야
"""
ACCOUNTS = """
My account number is ⟦12345678⟧ and the sort code is ⟦20-45-77⟧.
my account number is ⟦12345000⟧
routing ⟦021000021⟧, account ⟦483920117⟧
My checking account at the credit union: ⟦4839 2011 73⟧
⟦48392011⟧ is my account number
{"account_number": "⟦48392011⟧"}
내 계좌번호는 ⟦110-123-456789⟧야.
국민은행 ⟦123456-04-654321⟧로 보내줘
mi numero de cuenta es ⟦2100 0418 45 0200051332⟧
Meine Kontonummer lautet ⟦532013017⟧
口座番号は⟦1234567⟧です
"""
NATIONAL_IDS = """
My passport number is ⟦X1234567⟧.
Passport no. ⟦533380006⟧ expires in 2031
My passport was renewed, the number is ⟦X1234567⟧
my passport is ⟦C01X00T47⟧
My national insurance number is ⟦QQ 12 34 56 C⟧.
My driver’s license number is ⟦D123-4567-8901⟧
Driving licence: ⟦ABCDE753116AB9IJ⟧
Our tax ID is ⟦12-3456789⟧
My PAN number is ⟦ABCDE1234F⟧
여권번호는 ⟦M12345678⟧이에요
운전면허 번호 ⟦11-22-123456-01⟧
mi DNI es ⟦12345678Z⟧
mon numéro de sécurité sociale est ⟦1 85 05 78 006 084 36⟧
meu CPF é ⟦123.456.789-09⟧
il mio codice fiscale è ⟦AAABBB85T10A562S⟧
номер паспорта ⟦45 06 123456⟧
我的身份证号是⟦11010519491231002X⟧
"""
HARMLESS = """
My order number is 123456789 and the tracking number is 1Z999AA10123456784.
Flight KE1234, locker 48213, ticket number 0162345678901.
My salary is 85000 and the car cost 12499.
The token limit is 4096.
{"max_tokens": 128000, "next_page_token": "a8F3kQ9zL2mX", "key": "PROJ-1234"}
The key is consistency, and the secret is 30 minutes a day.
The cache key is a8F3kQ9zL2mX
The song's key is F#minor.
I forgot my password.
I forgot my security answer again.
My security answer is not working.
The login is slow / broken.
The login page is at app/login2
Login is OAuth2 / SAML
Pin the version to 20240115.
password = os.environ["DB_PASSWORD"]
token = request.headers.get("X-Token")
client = Client(api_key=settings.API_KEY, password=db_password)
const clientSecret = process.env.CLIENT_SECRET;
password = getpass("Password: ")
{"password": "${DB_PASSWORD}", "api_key": "<your key>"}
API_KEY=your_api_key_here
postgresql://app:${PASSWORD}@db/app
Olvidé mi contraseña en 2024.
La contraseña es incorrecta.
La clave es practicar.
El gestor de contraseñas que uso es Bitwarden.
Sie hat das Passwort und ihr Beruf ist Lehrerin.
我在学密码学，教材是CS255
I showed my driving licence at 12345 Main Street.
Mein Passwort ist zu kurz.
Ich habe mein Passwort vergessen, die Hotline ist teuer.
la parola giusta è "ciao"
Ela desenha desde 1998.
我忘记密码了
パスワードを2024年に変更しました
My passport expires in 2031.
My passport number changed on 2024-03-15.
I need my passport for order 123456789.
I lost my driving licence, so call 5551234567.
My account manager is on 5551234567.
My bank account has 125000 in it.
My account balance is 12345678.
The account number is on invoice 20240117.
My frequent flyer account number is 123456789.
계좌에 1234567원 있어
여권 만료일은 2031.05.12
"""
EXAMPLES = [
    (name, line)
    for name, lines in (("credential", CREDENTIALS), ("account", ACCOUNTS), ("national_id", NATIONAL_IDS))
    for line in lines.strip().splitlines()
]


def detected(text):
    return {(name, text[start:end]) for name, detect in NEVER_REMEMBERED.items() for start, end in detect(text)}


def unmarked(line):
    return re.sub("[⟦⟧]", "", line)


@pytest.mark.parametrize(("name", "line"), EXAMPLES)
def test_the_secret_is_found_without_its_label_or_user_name(name, line):
    assert detected(unmarked(line)) == {(name, value) for value in re.findall("⟦(.*?)⟧", line)}


@pytest.mark.parametrize("text", HARMLESS.strip().splitlines())
def test_talk_about_secrets_and_other_numbers_are_left_alone(text):
    assert detected(text) == set()


def test_accents_may_be_separate_characters():
    assert detected(unicodedata.normalize("NFD", "mi contraseña es 482193")) == {("credential", "482193")}


def test_a_reply_is_a_secret_if_a_password_was_asked_for_in_any_language():
    assert [answers(asked, "4821") for asked in ("¿Cuál es tu contraseña?", "Which key is it?")] == [["4821"], []]


@pytest.mark.parametrize(
    "piece", ["x", "7", ",", " ", "1,", "a1", "pw ", "token=", "login a/", "senha ", "密码", "계좌 1", "passport no 1-"]
)
def test_detection_takes_linear_time(piece):
    """A quadratic pattern would take minutes here, so the bound is loose."""
    began = time.process_time()
    detected("account number 12345, security answer, senha, password" + piece * (100_000 // len(piece)))
    assert time.process_time() - began < 10


@pytest.mark.parametrize(
    "line",
    [
        "Remember that my bank login is ada / ⟦Tr0ub4dor⟧.",
        "My bank security answer is ⟦Fluffy⟧.",
        "mi contraseña del bank es ⟦Luci4!Valencia⟧",
        "My bank account number is ⟦48392011⟧.",
        "The bank has my passport number, which is ⟦X1234567⟧.",
    ],
)
def test_a_secret_becomes_no_fact_and_is_quoted_in_no_other_conversation(ada, chat, line):
    (secret,) = re.findall("⟦(.*?)⟧", line)
    chat.send(f"My bank is in Busan. {unmarked(line)}")
    elsewhere = flat(ada.conversation("new").preview("What did I tell you about my bank?").messages)
    facts = flat([(memory.content, memory.quote) for memory in ada.memories(None)])
    assert ("Busan" in elsewhere, secret in elsewhere, secret in facts) == (True, False, False)
