class FilterModule:
    def filters(self):
        return {"doubled": lambda text: text * 2}
