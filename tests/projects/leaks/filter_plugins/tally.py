CALLS = []


def tally(_):
    CALLS.append(None)
    return len(CALLS)


class FilterModule:
    def filters(self):
        return {"tally": tally}
