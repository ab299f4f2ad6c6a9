"""The parser: its accuracy, its training beside EM, and its speed beside NLTK."""

from functools import cache

from harness import DATA, timed

import wfalearn as wl


@cache
def treebank():
    train, dev = (wl.read_trees(DATA / "trees" / f"gum_{part}.ptb") for part in ("train", "dev"))
    wl.Parser().fit(train[:50]).score(dev[:5])  # compiles
    return train, [tree for tree in dev if len(tree.words) <= 40]


def parsing():
    yield ["parser", "F1, tags given", "F1, no tags", "fit", "sentences a second, tags given"]
    train, dev = treebank()
    parsers = {
        "plain PCFG": wl.Parser(n_states=1),
        "spectral": wl.Parser("spectral"),
        "default": wl.Parser(),
    }
    for name, parser in parsers.items():
        _, fitting = timed(parser.fit, train)
        score, seconds = timed(parser.score, dev)
        untagged = wl.bracket_scores(parser.predict([tree.words for tree in dev]), dev)["f1"]
        yield [
            name,
            f"{100 * score:.1f}",
            f"{100 * untagged:.1f}",
            f"{fitting:.1f} s",
            f"{len(dev) / seconds:.0f}",
        ]


def spectral_against_em():
    train, dev = treebank()
    spectral, seconds = timed(wl.Parser("spectral").fit, train)
    target = spectral.score(dev)
    for n_epochs in (5, 10, 15, 20, 25, 30, 40, 60):
        em, theirs = timed(wl.Parser("em", max_epochs=n_epochs).fit, train)
        if (score := em.score(dev)) >= target:
            break
    yield ["spectral", "F1", "EM", "passes", "F1", "speed-up"]
    ratio = f"**{theirs / seconds:.1f}x**"
    yield [
        f"{seconds:.1f} s",
        f"{100 * target:.1f}",
        f"{theirs:.1f} s",
        n_epochs,
        f"{100 * score:.1f}",
        ratio,
    ]


def against_nltk():
    import nltk

    train, dev = treebank()
    productions = []
    for tree in train:
        theirs = nltk.Tree("ROOT", [nltk.Tree.fromstring(str(tree.cleaned().binarised()))])
        for node in theirs.subtrees(lambda node: node.height() == 2):
            node[0] = node.label().split("+")[-1]
        productions += theirs.productions()
    peer = nltk.ViterbiParser(nltk.induce_pcfg(nltk.Nonterminal("ROOT"), productions))
    peer._max_time = None  # newer releases give up after a few seconds
    chosen = [tree for tree in dev if 10 <= len(tree.words) <= 20][:12]
    _, theirs = timed(lambda: [list(peer.parse(tree.tags)) for tree in chosen])
    parser = wl.Parser().fit(train)
    _, ours = timed(parser.predict, [t.words for t in chosen], [t.tags for t in chosen], repeats=3)
    yield ["NLTK", "wfalearn, default", "speed-up"]
    yield [f"{12 / theirs:.2f}", f"{12 / ours:.0f}", f"**{theirs / ours:,.0f}x**"]
