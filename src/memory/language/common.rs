//! Words that say little about a subject. They are indexed like any other, and weighed only in queries.
//!
//! The lists are written folded: lower case, without accents.

use std::collections::HashSet;

use super::words::{Shape, Word};

const ENGLISH: &str = "a about after again all also am an and any are aren as at be because been before being both but \
    by can could couldn d did didn do does doesn doing don during each for from had has hasn have haven having he her \
    here hers herself him himself his how i if in into is isn it its itself just ll m many may me might mine more most \
    much must my myself no nor not of off on onto or other our ours out over re s shall she should so some such t than \
    that the their theirs them themselves then there these they this those through to too under until up us ve very \
    was wasn we were what when where which while who whom whose why will with would wouldn you your yours";

const GERMAN: &str = "aber als am an auch auf aus bei bin bis bist da das dass dein dem den der des dich die diese dir \
    du durch ein eine einem einen einer eines er es fur gibt hab habe haben hat hatte ich ihr ihre im in ist kann \
    kannst mein meine meinem meinen meiner mich mir mit nach nicht noch oder sein seine sich sie sind uber um und uns \
    unser viele vom von vor wann war waren warum was welche welchem welchen welcher welches wer werden wie wir wird wo \
    wurde wurden zu zum zur";

const SPANISH: &str = "a al como con cual cuales cuando cuanto cuantos de del donde el ella en era es esa ese eso esta \
    estan estas este esto fue ha han hay la las le les lo los mas me mi mis no nos o para pero por que quien se si sin \
    sobre son su sus te tengo tiene tu un una uno y ya yo";

const FRENCH: &str = "a ai au aux avec c ca ce ces cette combien comment d dans de des du elle en est et etait il ils \
    j je l la le les leur m ma mais me mes moi mon n ne nous on ou par pas pour pourquoi qu quand que quel quelle qui \
    quoi s sa se ses son sont suis sur t ta te ton tu un une vous y";

const ITALIAN: &str = "a al alla che chi ci come con cosa da dei del della di dove e gli ha ho i il in io l la le lo \
    ma mi mia mio nel non o per perche qual quale quando quanto si sono su ti tu un una uno";

const PORTUGUESE: &str = "a ao as com como da das de do dos e ela ele em esta eu foi isso mas me meu minha na nao no o \
    onde os ou para por qual quando quanto que quem sao se seu sua tem um uma voce";

const DUTCH: &str = "aan als ben bij dat de die dit een en er heb heeft het hij hoe ik in is je met mij mijn naar niet \
    of om op te van voor waar waarom wanneer was wat we welke wie ze zijn";

const RUSSIAN: &str = "а бы был была были было в вам вас во вы где да для до его ее если есть же за и из или их к как \
    какая какие каких какое какой когда кто ли меня мне мое моего моей мои мой моя мы на нас не нет но о об он она они \
    от по почему при с сколько со так тебя то ты у чем что это этот я";

/// English first: it wins a tie.
const LANGUAGES: [&str; 8] = [ENGLISH, GERMAN, SPANISH, FRENCH, ITALIAN, PORTUGUESE, DUTCH, RUSSIAN];

/// Words at each end of a query that tell its language.
const SAMPLE_WORDS: usize = 20;

const PARTICLES: &str = "的了是在吗嗎呢吧啊呀我你您他她它们們这這那哪什么麼谁誰和与與也都就很有个個请請怎何私\
    은는이가을를의에도요내제";

const GRAMMAR_PAIRS: &str = "多少 为什 為什 です ます すか した まし ません して いる ある ない から これ それ どこ いつ なん \
    니다 습니 입니 에서 어디 언제 무엇 뭐야 나요";

/// Greetings, thanks, and the words that go with any request.
const CHATTER: &str = "actually afternoon ah alright anything awesome back bad bye check cheers come continue cool day \
    done evening everything fine get give go going good goodbye got great haha hello help hey hi hmm kind know later \
    let like lol look lot love make maybe morning need never new next nice night nope nothing now oh ok okay one \
    perfect please really remember right said say see show something sorry sounds still stop sure take tell thank \
    thanks thing things think time today tomorrow tonight try type use wait want way welcome well wow yeah yep yes \
    abend bitte dank danke geht gut gute guten hallo heute ja morgen nacht nein tag tschuss vielen \
    adios bien buenas buenos dias favor gracias hola hoy muchas noches tal tardes vale \
    beaucoup bonjour bonsoir merci oui salut va buongiorno ciao grazie bem bom obrigada obrigado ola tudo bedankt hoi \
    большое вечер дела день доброе добрый здравствуйте ладно пожалуйста пока привет сегодня спасибо утро хорошо";

const UNSPACED_CHATTER: &str = "你好吗 您好 谢谢你 謝謝 好的 再见 再見 早上好 晚上好 晚安 哈哈 嗯嗯 没问题 知道了 今天 可以 帮我 一下 怎么样 \
    こんにちは こんばんは おはようございます ありがとうございました おやすみなさい お元気ですか はい 今日 お願いします \
    안녕하세요 감사합니다 고마워요 네 좋아요 오늘 สวัสดีครับ สวัสดีค่ะ ขอบคุณครับ ขอบคุณค่ะ";

/// The stop words of one language. Pooling them would lose English `war`, `die` and `son`.
#[derive(Clone, Copy)]
pub struct StopWords(&'static str);

impl StopWords {
    /// Those of the language that has most of them among `words`.
    pub fn for_words(words: &[Word]) -> Self {
        let ends = words.iter().take(SAMPLE_WORDS).chain(words.iter().rev().take(SAMPLE_WORDS));
        let sample: HashSet<&str> = ends.map(|word| word.folded.as_str()).collect();
        let votes = |list: &&str| sample.iter().filter(|word| has(list, word)).count();
        Self(LANGUAGES.into_iter().rev().max_by_key(votes).unwrap_or(ENGLISH))
    }

    pub fn contains(self, word: &Word) -> bool {
        // One letter of a syllabary or alphabet means nothing alone.
        let is_letter = |c| matches!(c, '\u{e00}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}');
        match word.shape {
            Shape::Spaced => has(self.0, &word.folded),
            Shape::Single => word.folded.starts_with(|c| is_particle(c) || is_letter(c)),
            Shape::Pair => word.folded.chars().all(is_particle) || GRAMMAR_PAIRS.contains(&word.folded),
        }
    }
}

/// Whether a match on `word` is no reason to bring up a memory.
pub fn is_chatter(word: &Word) -> bool {
    match word.shape {
        // English turns up inside messages in any language.
        Shape::Spaced => has(CHATTER, &word.folded) || has(ENGLISH, &word.folded),
        Shape::Single => UNSPACED_CHATTER.contains(&word.folded),
        // With a particle in it, a pair most likely straddles two words.
        Shape::Pair => UNSPACED_CHATTER.contains(&word.folded) || word.folded.contains(is_particle),
    }
}

fn is_particle(c: char) -> bool {
    PARTICLES.contains(c)
}

fn has(list: &str, word: &str) -> bool {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|&byte| byte == b' ');
    let bytes = list.as_bytes();
    list.match_indices(word).any(|(at, _)| is_edge(bytes[..at].last()) && is_edge(bytes.get(at + word.len())))
}
