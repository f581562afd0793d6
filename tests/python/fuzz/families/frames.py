"""Callees that read their caller's frame."""

from fuzz.families.family import Family


class Frames(Family):
    def scalar(self, depth):
        return self.one_of("unseen(note_locals, 2)", f"note_callers({self.number(depth)})")

    def statement(self, depth):
        return self.choose(
            *[lambda: self.scalar(1)] * 2,
            lambda: f"{self.writer.new_name('_unread')} = {self.operand(1)}",
            lambda: f"{self.writer.new_name('_unread')} = {self.operand()}, [{self.number()}]",
        )
