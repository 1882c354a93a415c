"""Word lists for languages beyond English and Korean. Only search uses them. Words have no accents, as after `fold`."""

# By Snowball stemmer, for languages in Latin letters: their commonest words. A text is known by them, and they are not searched for.
COMMON_WORDS = {
    "spanish": "el la los las un una unos de del al en y que es son por para con como pero muy mas se lo le su sus mi mis yo me esta este estoy tengo hay cual cuando donde quien ya si no",
    "french": "le la les un une des du de et est sont que qui dans pour avec sur pas ne je j mon ma mes moi nous vous il elle ce cette c au aux mais ou quel quelle quoi ai suis l d qu",
    "german": "der die das den dem ein eine einen einem und ist sind nicht ich mein meine meinen meinem meiner mir mich wir mit fur von zu auf im in es habe hat bin auch aber wie was wo wann welche noch nach bei",
    "italian": "il lo la gli le un una di del della che e sono per con non io mio mia miei mi ho ha ma come cosa dove quando quale nel nella anche questo alla",
    "portuguese": "o a os as um uma de do da dos das em no na e que para pra com nao eu meu minha meus minhas mas como qual onde quando quem tenho estou esta foi por isso voce mais",
    "dutch": "de het een en van ik mijn je niet dat is zijn met voor op te maar ook wat waar hoe heb heeft naar bij",
    "swedish": "och att det som en ett ar jag min mitt mina inte pa med for av har vad var hur till om men",
    "danish": "og at det som en et er jeg min mit mine ikke pa med for af har hvad hvor hvordan til om men",
    "norwegian": "og at det som en et er jeg min mitt mine ikke pa med for av har hva hvor hvordan til om men",
    "finnish": "ja on ei se etta mina minun minulla olen oli mutta mika missa kuinka kun myos ovat tama",
    "turkish": "ve bir bu ben benim bana icin ile ama cok ne nasil nerede var yok mi mı degil daha gibi",
    "indonesian": "yang dan di ke dari saya aku ini itu tidak dengan untuk ada apa sudah akan bagaimana mana",
    "polish": "i w na z sie nie jest to ze do ja moj moja moje mam ale jak co gdzie czy jestem dla",
    "czech": "a v na se je to ze do ja muj moje mam ale jak co kde jsem neni pro jsou",
    "romanian": "si in la de un o este sunt nu eu meu mea am cu pentru dar ce unde cum care pe din",
    "hungarian": "a az es egy hogy nem van en nekem de mi hol hogyan vagyok meg is volt ez",
    "catalan": "el la els les un una de del i que es amb per pero jo meu meva tinc soc com on quan aixo",
}
# The first and last letter of each script that all but names its language, and that language's stemmers.
SCRIPTS = (
    ("\u0370", "\u03ff", ("greek",)),
    ("\u0400", "\u04ff", ("russian",)),
    ("\u0530", "\u058f", ("armenian",)),
    ("\u0590", "\u05ff", ("hebrew",)),
    ("\u0600", "\u06ff", ("arabic", "persian")),
    ("\u0900", "\u097f", ("hindi",)),
    ("\u0b80", "\u0bff", ("tamil",)),
)
# Snowball has no Hebrew. Its article, conjunction and prepositions join the next word.
HEBREW_AFFIXES = r"^ו?[בכלמש]?ה?(?=.{3})|(?<=.{2})(?:ים|ות|ה|ת|י)$"

# Words by which a speaker means themselves or their own.
FIRST_PERSON = """
yo mi mis conmigo nuestro nuestra tengo estoy soy je j mon ma mes moi notre nos ich mein meine meinen meinem meiner wir
unser unsere io mio mia miei nostro nostra eu meu minha meus minhas nosso nossa tenho estou ik mijn onze jag jeg min mitt
mina mine minun minulla ben benim saya aku moj moja moje muj mea meva jo я мои моя мое моего моеи меня мы наш наша μου
אני שלי انا لدي मैं मेरा मेरी मेरे
""".split()
UNSPACED_FIRST_PERSON = r"我|私|僕|俺|うちの|自分|ฉัน|ผม"
# A question or a request, which people often type with no question mark. A word that is also a conjunction counts only
# where a clause starts.
REQUESTING = (
    r"[?？¿؟]|\b(?:cual(?:es)?|cuant[oa]s?|quel(?:le)?s?|combien|c ?'?est (?:quoi|qui|quand|ou)|est[- ]ce|qu ?'?est|quoi|comment"
    r"|welche[rsnm]?|wann|wieviele?|qual[ei]?|quais|quant[oaie]s?|какои|какая|какие|сколько"
    r"|por ?fa(?:vor)?|per favore|s ?'?il (?:te|vous) plait|stp|svp|bitte|пожалуиста)\b"
    r"|(?:^|[.!,;:] )\W*(?:(?:y|e|et|und|a|de|en|con|para) )?(?:que|quien|donde|cuando|como|qui|quand|ou|pourquoi|was|wer|wo|wie"
    r"|warum|chi|cosa|dove|quando|come|quem|onde|o que|что|кто|где|когда|как)\b"
    r"|\b(?:d[ai]|deci|recuerda|recorda|recomienda|recomenda|ayuda|ha[zc]e?|escrib[ei]|sugiere|arma|pasa)me\b|\b(?:dimmi|dammi)\b"
    r"|\b(?:dis|dites|(?:donne|rappelle|aide|propose|trouve|conseille)z?|fais|faites|ecris|ecrivez)[- ]moi\b"
    r"|\b(?:sag|gib|zeig|hilf|schreib|empfiehl) mir\b|\bme (?:diz|diga|lembra|ajuda|indica)\b|\b(?:напомни|подскажи|посоветуи)"
    r"|吗|呢|什么|哪|多少|几|谁|来着|帮我|推荐|ですか|ますか|っけ|かな|何|どこ|いつ(?!も)|誰|どれ|どう|いくら|教えて|ください|おすすめ|お願い"
    r"|[てで][。！!\s]*$|ไหม|อะไร"
)
# How to do something, and not what something is called, how it was, or how much.
ADVISING = (
    r"\b(?:como|comment|wie|come|как)\b(?! (?:se (?:ll|ch)am|si chiam|s.? ?appel|heiss|зовут|era|etai|war|viel|alt|oft|lang))"
    r"|怎么|如何|どうやって|どうすれば|方法"
)
SUGGESTING = r"\b(?:rec[oe]mm?[aei]|sugi?g?er|conseill|consigli|empf[ei]|recet+[ae]|rezept|ricett|receit|посовет|рецепт)|推荐|おすすめ|レシピ|献立"
# The speaker may be asking for something to be forgotten.
WITHDRAWING = r"^(?!.*[?？]).*(?:\b(?:olvida|borra|oublie|efface|vergiss|losche?|dimentica|esquece|esqueca|apaga|vergeet|забудь)(?:z|lo|te|те)?\b|忘[记掉了].{0,2}吧|忘掉|别记|忘れて(?:くだ|[。!！ ]|$|ね|ほし|お)|消して(?:くだ|[。!！ ]|$|ね|ほし|お))"
# A lasting preference or constraint.
LASTING_LIMIT = r"all?erg|intoleran|vegan|vegetari|[fp]h?obi[ae]|аллерг|过敏|不能吃|不吃|アレルギー|苦手|食べられ"
# Health, sexuality, religion, money and the law.
PRIVATE = (
    r"\b(?:cancer|cancro|krebs|kanker|[qc]\w{1,3}m\w{0,2}oth?erap|depres+i|depressao|diabet|p?si[cq]\w{1,2}iatr|psychiat|ansiedad"
    r"|embarazad|enceinte|schwanger|incinta|gravida|abort|avortement|homosex|lesbi|mezquita|mosquee|moschee|musulm"
    r"|deudas?\b|dettes?\b|schulden|debiti|dividas\b|salaire|sueldo|gehalt\b|divorci|scheidung|carcel|gefangnis"
    r"|депресс|диабет|онколог|беремен|зарплат|развод)"
    r"|うつ病|鬱|癌|抗がん|糖尿|精神科|心療内科|妊娠|流産|借金|年収|離婚|逮捕|抑郁|怀孕|流产|欠债|工资|离婚|同性[恋愛]"
)
