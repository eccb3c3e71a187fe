"""Fit the chosen members on all rows, and assemble the model."""

from dataclasses import replace

from lotcast.models.findings import Findings
from lotcast.models.model import FittedModel
from lotcast.operations.launch import Launch
from lotcast.tasks import stage
from lotcast.training.assembly import assemble
from lotcast.training.dropped import dropped_notes
from lotcast.training.ensembling.selection import Choice
from lotcast.training.evaluation import Evaluation
from lotcast.training.fitting.refit import Refits
from lotcast.training.ingestion.folds import Split


@stage
def start_refits(launch: Launch, choices: list[Choice], walk: list[Split]) -> Refits:
    launch.progress.stage("fitting")
    notes = choices[-1].search.notes
    budget = launch.whole_table.ample_budget if launch.whole_table else launch.budget
    known, refits = len(notes), Refits(choices, launch.workers, budget, walk)
    for note in notes[known:]:
        launch.progress.note(note)
    return refits


@stage
def refit(
    launch: Launch, refits: Refits, evaluation: Evaluation, findings: Findings
) -> FittedModel:
    launch.progress.stage("refitting")
    outer = [pending.choice for _, pending in refits.held_out]
    model = assemble(refits.shipped.choice, refits.shipped.result(), evaluation, findings, outer)
    if launch.whole_table:
        model.card = replace(model.card, rows=launch.whole_table.rows)
    for note in dropped_notes(model.ensemble, model.preprocessor.sources):
        launch.progress.note(note)
    return model
