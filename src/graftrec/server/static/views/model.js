// The model: what it learned from, and how it did on validation rows, in the words of `fit`.

import { bar, make, pageHeading, remark } from "../dom.js";
import { count, joined, number, sentence } from "../format.js";

export function modelView(state, model) {
  const { evidence } = model;
  const figure = (noun) => make("div.card.figure", {}, make("b", {}, number(model[noun])), noun);
  return [
    pageHeading(
      "Model",
      model.name,
      remark(
        joined(
          model.fitted_at && `Fitted ${model.fitted_at.slice(0, 16).replace("T", " at ")} UTC`,
          `version ${model.version}`,
        ),
      ),
    ),
    make("div.figures", {}, ["events", "users", "items"].map(figure)),
    evidence
      ? make(
          "div.columns",
          {},
          make("div.stack", {}, accuracy(model), findings(evidence)),
          scorers(evidence),
        )
      : card("Accuracy", remark("This model was not validated.")),
  ];
}

const card = (title, ...content) =>
  make("section.card", {}, make("h2", { tabIndex: -1 }, title), ...content);

function scoreBar(
  { ndcg: own, popularity_ndcg: popularity, scorers: all },
  { name, ndcg, meaning },
  isAccented,
) {
  const best = Math.max(own, popularity, ...all.map((each) => each.ndcg));
  return make(
    "div.bars",
    {},
    make("b", {}, name),
    bar(ndcg / best, ndcg.toFixed(4), isAccented),
    meaning && make("small", {}, meaning),
  );
}

function accuracy({ evidence, like_earlier: isOfEarlierModel }) {
  const bars = [
    scoreBar(evidence, { name: "this model", ndcg: evidence.ndcg }, evidence.is_clear_win),
    scoreBar(evidence, { name: "popular items", ndcg: evidence.popularity_ndcg }),
  ];
  // Only the auto model has an interval. Another one's lead is shown, but not as a clear win.
  const isAhead = evidence.has_interval
    ? evidence.is_clear_win
    : evidence.ndcg > evidence.popularity_ndcg;
  const tone = evidence.is_clear_win ? ".win" : isAhead ? "" : ".warning";
  return card(
    "Accuracy",
    make(`p.verdict${tone}`, {}, `${sentence(evidence.verdict)}.`),
    isAhead ? bars : bars.toReversed(),
    remark(
      `Tested on ${evidence.rows}, for ${count(evidence.users, "user")}. The figure is NDCG@10: ` +
        "1 for a perfect top 10, and 0 for one with no hit.",
    ),
    isOfEarlierModel &&
      remark("These figures are those of the earlier model that this one was fitted like."),
  );
}

const findings = ({ findings: lines }) =>
  lines.length > 0 &&
  card(
    "In detail",
    make(
      "ul.rows",
      {},
      lines.map((line) => make("li", {}, `${sentence(line)}.`)),
    ),
  );

const scorers = (evidence) =>
  evidence.scorers.length > 0 &&
  card(
    "Each scorer alone",
    remark("The model combines scorers, each of which ranks items by one kind of evidence."),
    evidence.scorers.map((each) => scoreBar(evidence, each)),
  );
