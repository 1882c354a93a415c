# ruff: noqa: E501
"""What people call passwords, accounts and identity numbers, in every language that the detectors know.

Everything is in lower case. A name that ends in `_LABELS` is a list for `privacy.labels.Labels`: commas or lines divide
it, accents are optional, and a star marks a side on which the word may go on. The other strings are patterns.
"""

# Credentials in English and Korean, and as the keys of JSON, YAML and environment files.
PASSWORD = r"pas{1,2}(?:w(?:or|ro|o|r)?d|code|phrase)|pwd|pw|비밀 ?번호|비번|패스워드"
SECRET = (
    r"pass(?=[\"']? ?[:=])|pin(?:[ _-]?(?:code|number))?|cv[vc]|otp|(?:seed|recovery)[ _]phrase"
    r"|(?:api|access|secret|private|licen[cs]e)[ _-]?key|(?:api|access|auth|refresh|bearer|session)[ _-]?token"
    r"|(?:client|api|app|jwt|webhook)[ _-]?secret|(?:security|recovery|backup|verification|2fa|one-time|door|alarm|gate|safe) code"
    r"|암호(?!화)|인증 ?(?:번호|코드)|보안 ?코드|핀 ?번호|(?:api|비밀|시크릿|액세스) ?(?:키|토큰)"
)
# Everyday words, which name a credential only if the value looks like one.
MAYBE_SECRET = r"token|secret|key|토큰|시크릿"
# Each name in the three patterns above holds one of these.
HINT_LABELS = "pass, pasw, pw, pin, cvv, cvc, otp, phrase, key, token, secret, code, 비밀, 비번, 패스워드, 암호, 인증, 보안, 핀, 키, 토큰, 시크릿"
# Names whose value may be a plain word.
MAY_BE_A_WORD = ("pas", "pw", "비", "패", "seed", "recovery p")
# What comes before a key or a token that is no secret.
PUBLIC = r"(?:public|pub|primary|foreign|sort|partition|cache|idempotency|object|s3|row|issue|project|page|next|continuation|sync|cursor)[ _-]?$"
OWN = r"\b(?:my|our) (?:\w+ ){0,2}$"
KEY_SUFFIX = r"(?:_?\d|_(?:base|prod|production|dev|test|staging|live|old|new|value))?"
WHOSE = r"(?: (?:for|to|of|on|at) [\w .@'-]{1,40}?(?= ?[:=]| is | was | to ))?"
LINK = r"\s{0,40}(?:=>|:=|[:=：])\s{0,40}|(?:'s| is| was| will be| to)(?: now| still| just)?:?\s{1,40}|[은는이가를을]\s{0,40}|\s{1,40}"
IS_MY = r" (?:is|as) (?:my|our|the) (?:\w+ ){0,2}$"
CLAUSE_END = r"[.,;)]*(?:\s{0,40}(?:$|\n)|(?<=[.,;]) |[가-힣]| (?:and|but|so|btw|if)\b)"
# The name of a variable that holds a secret, or the text that stands in for one in an example.
STAND_IN = r"pass|pwd|secret|token|key|your|example|placeholder|redacted"
# Words with digits that turn up in talk about passwords.
TECHNICAL = r"(?:sha-?\d+|pbkdf2|argon2|base64|oauth2|aes-?\d+|utf-?\d+|windows\d+|office365|1password)(?![\d!@#$])"
# Words that describe a secret rather than give it.
NOT_SECRETS = """
too not very so a an the my your our his her their in on at for to with and or but of from being getting going still also
already always never now just really wrong right correct incorrect invalid valid weak strong long short secure safe
same different required needed missing empty blank stored saved set reset expired locked compromised leaked broken
working used known unknown hard easy something what that this it no none null true false string str text here there
important optional encrypted hashed case-sensitive secret private visible hidden ready fine ok okay good bad old new
""".split()
LOGIN_LABELS = """
login*, log-in, logon, sign-in, credential*, creds, credenciales, credenciais, credenziali, identifiants, zugangsdaten
inloggegevens, логин, логін, 로그인, 계정, 账号, 帳號, ログイン
"""
# "username and password are ada / …" is a login pair too.
AND_PASSWORD = r"(?:user|name|mail|id)(?: and | ?[/&] ?)$"
MY_LOGIN_IS = r"\bmy (?:log-?in|credentials) (?:is|are)\b"
USER_NAME = r"(?:\buser(?:[ _]?(?:name|id))?|\blogin|\bid|usu[aá]rio|utilisateur|identifiant|benutzer(?:name)?|utente|gebruikersnaam|логин|логін|아이디[는가]?|用户名|账号|ユーザー名)[\"']?(?: is| es| est| ist| [eèé]|[是は])?[ :=：\"']{0,4}$"
ANSWER_LABELS = """
security answer*, security_answer, securityanswer, secret answer, secret_answer, recovery answer, memorable word
memorable answer, respuesta de seguridad, respuesta secreta, réponse secrète, réponse de sécurité, sicherheitsantwort
resposta de segurança, resposta secreta, risposta segreta, risposta di sicurezza, 보안 답변, 密保答案
"""
QUESTION_LABELS = """
security question*, secret question, pregunta de seguridad, question secrète, sicherheitsfrage, pergunta de segurança
보안 질문, 보안질문, 密保问题, 秘密の質問, секретный вопрос, контрольный вопрос
"""
ANSWER = r"\banswer(?:ed)?\b|respuesta|r[ée]ponse|antwort|resposta|답변|답|答案|答え|ответ"

# Credentials in other languages.
PASSWORD_LABELS = """
contraseña*, clave de acceso, clave secreta, contrasenya, mot de passe, mots de passe, mdp, code secret, code confidentiel
*passwort*, *kennwort*, geheimzahl, parola d'ordine, codice segreto, senha, senhas, palavra-passe, *wachtwoord*, pincode
*lösenord*, *passord*, *adgangskode*, *kodeord*, pinkod*, *salasana*, lykilorð*, hasło, hasła, hasłem, heslo, hesla, heslem
şifre, şifrem*, şifresi*, şifreni*, parolam*, parolası, jelszó*, jelszav*, lozink*, geslo, slaptažod*
kata sandi*, sandi saya, sandiku, kata laluan, mật khẩu, mã pin, nenosiri
парол*, пин-код*, пинкод*, пін-код*, лозинк*, κωδικός πρόσβασης, κωδικό πρόσβασης, συνθηματικό
كلمة المرور, كلمة مرور, كلمة السر, كلمة سر, الرقم السري, رقمي السري, الرمز السري, باسورد, رمز عبور, پسورد, گذرواژه, پاس ورڈ
סיסמ, סיסמא, קוד סודי, הקוד הסודי, पासवर्ड, পাসওয়ার্ড, கடவுச்சொல், รหัสผ่าน, พาสเวิร์ด, รหัสลับ
密码, 密碼, 口令, パスワード, パスコード, 暗証番号, 비밀번호, 비밀 번호, 비번, 패스워드
"""
# These mean other things too ("la clave es practicar"), so a plain word after them is not taken for a secret.
MAYBE_PASSWORD_LABELS = "clave, parola, pin, pinim, pinku, password*, пин, пін, κωδικός, κωδικό, पिन, รหัส atm, รหัสบัตร"
# Words that show that a sentence with "pin" or "password" in it is English, where the stricter English rules apply.
ENGLISH = r"\b(?:the|my|your|our|it|its|this|that|and|with|you|for|from|should|please|not)\b"
# What comes right before a value: "is", "to" or a mark.
IS = (
    r"(?:(?<!\w)(?:es|era|será|sera|est|c'est|était|ist|war|lautet|[eèé]|és|is|är|ar|er|on|to|je|jest|este|adalah|ialah|yaitu|l[aà]"
    r"|это|це|ειναι|είναι|هي|هو|היא|הוא|זה)(?: (?:ahora|maintenant|jetzt|agora|nu))?|[:=：—–-]|[是为為はが은는]|คือ)[ 、]{0,3}"
)
# A plain word after one of these says something else than what the password is.
ANOTHER_CLAUSE = (
    r"[,，、]|-$| (?:on|to|e|la) $|\b(?:y|que|pero|et|qui|mais|und|aber|che|ma|mas|maar|och|og|men|ale|dan|và|и|но)\b"
)
ABOUT_PASSWORDS = r"manager|(?:gestor|gestionnaire|gerenciador) de |менеджер|beheer|hanterare|密[码碼](?:管理|学|學)|パスワード管理|비밀번호 ?관리"
# How the words start that describe a password rather than give it.
DESCRIBING = """
incorr inval correc corret valid fals wrong errad errat erron sbagl verkeerd onjuist fout fel feil forkert vaar vär salah yanl
segur insegur sicur sicher unsicher secur sécur veilig säker sikker bezpecz aman debil débil debol faibl frac schwach zwak svag
svak slab słab lemah fuert fort stark sterk stærk siln kuat larg long lung lang lång dlug dług dlouh panjang cort curt court
kurz kort krot krót krát pendek facil fácil dific difíc diffic simpl sempl einfach leicht schwer schwier compl kompl moeilijk
makkelijk nuev nouv nuov nov now neu nieuw nytt viej ancien vecchi alt oud obliga obbliga obriga requi requer neces néces
erforder notwend verplicht import wichtig belangrijk viktig expir caduc scadut abgelauf verlopen bloq blocc gesperrt perd
oubli vergess vergeten weg secret secrè segret geheim rahasia mism mesm même igual gleich difer différ divers ander mauvais
bon buen boa gut goed mal richtig korrekt ungült ongeldig vac vid vuot leer leeg nieprawid błęd bled nespr špatn spatn sai
gì apa неверн неправ невірн слаб прост сложн надеж надёж устар нов стар забы секрет
""".split()
# After a number, these make it an amount or a date.
UNIT = r" ?(?:[$€£¥₩₹%]|[.,]\d|(?:usd|eur|gbp|krw|dollars?|euros?|pounds|won|yen|pesos|reais|kr|zł|tl|руб\w*|грн)(?![a-z])|[만억]|원(?!래)|[년円元块万年])"

# Bank accounts.
ACCOUNT_LABELS = """
account number*, account no, account num, account #, account_number, account_no, accountnumber, acct number, acct no, acc no
a/c no, routing number*, routing_number, routingnumber, routing no, aba number, transit number, sort code, sort_code, sortcode
bsb, clabe, número de cuenta, numéro de compte, *kontonummer*, bankleitzahl, numero di conto, numero del conto, número da conta
*rekeningnummer, tilinumero*, numer konta, numer rachunku, číslo účtu, hesap numara*, nomor rekening, no rekening, số tài khoản
номер счёта, номер рахунку, رقم الحساب, رقم حساب, מספר חשבון, מספר החשבון, खाता संख्या, खाता नंबर, เลขบัญชี, เลขที่บัญชี
계좌, 통장 번호, 통장번호, 口座番号, 银行账号, 银行账户, 银行帐号, 銀行帳號, 銀行帳戶
"""
# These label a number only if it follows at once, or after the name of a bank.
MAYBE_ACCOUNT_LABELS = """
account, acct, a/c, routing, aba, cuenta, cuenta bancaria, compte bancaire, *konto, conto corrente, conta, conta corrente
rekening, счёт, рахунок, 口座, 은행, 뱅크, 신한, 농협, 신협, 우체국, 새마을금고
"""
AT_BANK = r"(?: (?:at|with|en|chez|bei) (?:\w+ ){0,2}?\w+(?= is| es| ist|:))?"
ITS_NUMBER_IS = r".{0,30}\b(?:the|its|new) number(?: is|:) "
NOT_A_BANK = r"(?:flyer|loyalty|rewards|miles|aws|member|membership|customer|user|steam|game)[ _]?$"

# Numbers that a state gives a person. US social security and Korean resident numbers have classes of their own.
ID_LABELS = """
passport number*, passport #, passport id, passport_number, passport_no, passportnumber, national insurance
ni number, nhs number, medicare number, social insurance number, pps number, national id*, national_id, nationalid
identity number, identity card number, id card number, personal id number, tax id*, tax_id, taxid, tax number, tax file number
tax reference, taxpayer id*, taxpayer number, itin, aadhaar, aadhar, pan number, pan card, nric, green card number
driver's license, driver's licence, drivers license, drivers licence, driver license, driver licence, driving licence
driving license, drivers_license, driver_license, dl number
número de pasaporte, dni, nif, curp, cédula, licencia de conducir, carnet de conducir, seguridad social, seguro social
numéro de passeport, sécurité sociale, numéro de sécu, numéro fiscal, permis de conduire, carte d'identité
*passnummer, *ausweisnummer, steuernummer, steuer-id, *identifikationsnummer, sozialversicherungsnummer, führerschein*
numero di passaporto, codice fiscale, carta d'identità, número do passaporte, cpf, cnh, cartão de cidadão
paspoortnummer, bsn, burgerservicenummer, personnummer, cpr-nummer, fødselsnummer, henkilötunnu*, pesel, numer paszportu
numer dowodu, rodné číslo, kimlik numara*, kimlik no, pasaport numara*, nomor paspor, nomor ktp, npwp, số hộ chiếu, cccd, cmnd
номер паспорта, инн, снилс, іпн, водительское удостоверение, رقم الجواز, رقم جواز, رقم الهوية, رقم هويتي, الرقم القومي
תעודת זהות, תעודת הזהות, מספר דרכון, מספר הדרכון, पासपोर्ट नंबर, आधार नंबर, आधार संख्या, บัตรประชาชน, เลขพาสปอร์ต, หนังสือเดินทาง
여권, 운전면허, 운전 면허, 면허번호, 면허 번호, 보험증, 건강보험 가입자, 납세자 번호, 납세자번호, 통관고유부호, 护照号, 護照號, 身份证, 身份證, 身分證, 驾驶证, 驾照, 税号
パスポート番号, パスポートの番号, 旅券番号, マイナンバー, 個人番号, 免許証
"""
MAYBE_ID_LABELS = """
passport, passport no, nino, id card, tin, utr, ein number, pasaporte, passeport, reisepass, personalausweis, passaporto, passaporte, paspoort
паспорт, 护照, 護照, パスポート, पासपोर्ट
"""
# Between a label and a number, these show that the number is something else.
OTHER_NUMBER = (
    r"\b(?:order|tracking|flight|locker|\w*phone|mobile|call|text|tel|fax|ticket|booking|reservation|confirmation|reference|ref"
    r"|invoice|case|application|receipt|appointment|zip|postcode|balance|salary|costs?|fees?|price|paid|pay|expir\w*|issued|since"
    r"|saldo|solde|pedido|commande|tel[eé]fono|t[eé]l[eé]phone|telefon\w*)(?![a-z])"
    r"|^(?:에|로|에서) |잔[액고]|금액|전화|연락|문의|접수|주문|송장|예약|만료|주민|사업자|시험장|余额|电话|订单|残高|電話|注文|баланс|телефон|заказ"
)
